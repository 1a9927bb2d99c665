#include "scene.h"

#include "base/clock.h"

static void add_process(struct scene *scene, char *program, char *runtime, const char *set)
{
	uint32_t id = scene_process(scene, program, SECOND_NS);
	struct profile_process process = {
		.id = id, .end_ns = SECOND_NS, .program = program, .runtime = runtime};
	struct time_key key = {.thread = id, .state = TIME_SAMPLED};

	words_add(&process.instruction_sets, set);
	profile_put_process(scene->scratch.writer, &process);
	profile_add_time(scene->scratch.writer, &(struct profile_time){key, SECOND_NS, 100});
	words_free(&process.instruction_sets);
}

TEST(only_the_application_needs_instruction_sets)
{
	SCENE(scene);

	add_process(&scene, "mpirun", NULL, "avx512bw");
	add_process(&scene, "starter", "apptainer", "avx512vl");
	add_process(&scene, "solver", NULL, "sse2");
	add_process(&scene, "solver", NULL, "fma");
	add_process(&scene, "solver", NULL, "sse2");

	AUTO_FINGERPRINT struct fingerprint *fingerprint = scene_fingerprint(&scene);
	const text_list *sets = &fingerprint->cpu.instruction_sets;

	assert_int_equal(sets->count, 2);
	assert_string_equal(sets->items[0], "fma");
	assert_string_equal(sets->items[1], "sse2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_application_needs_instruction_sets),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
