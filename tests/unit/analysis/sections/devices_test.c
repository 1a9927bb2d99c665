/* Readings that would give a wrong figure give none. */
#include "scene.h"

#include <math.h>

#include "base/clock.h"

static void add_process(struct scene *scene, char *runtime, double cpu_s)
{
	uint32_t id = scene_process(scene, "solver", SECOND_NS);

	profile_put_process(scene->scratch.writer, &(struct profile_process){.id = id,
									     .end_ns = SECOND_NS,
									     .program = "solver",
									     .runtime = runtime});
	scene_count(scene, id, COUNTER_CPU_NS, cpu_s * SECOND_NS);
}

/* For an application with 10 s of CPU time. */
static struct fingerprint *counted(double followed_s, double runtime_s)
{
	SCENE(scene);

	add_process(&scene, NULL, 10);
	add_process(&scene, "apptainer", runtime_s);
	profile_put_reading(scene.scratch.writer, "counters", "cycles", "count", 3e10);
	profile_put_reading(scene.scratch.writer, "counters", "cycles", "followed_s", followed_s);
	return scene_fingerprint(&scene);
}

#define assert_reason(fingerprint, key, word)                                                      \
	assert_non_null(strstr(fingerprint_reason(fingerprint, key), word))

TEST(counters_stand_only_where_they_cover_the_application_and_little_else)
{
	AUTO_FINGERPRINT struct fingerprint *whole = counted(10.1, 0.1),
					    *with_runtime = counted(11, 1);
	AUTO_FINGERPRINT struct fingerprint *cut_off = counted(0.1, 0.1);

	assert_true(whole->counters.cycles == 3e10);
	assert_true(isnan(with_runtime->counters.cycles));
	assert_reason(with_runtime, counters.cycles, "runtime");
	assert_true(isnan(cut_off->counters.cycles));
	assert_reason(cut_off, counters.cycles, "setuid");
}

static struct fingerprint *powered(double cpu_s, double node_busy_s)
{
	SCENE(scene);

	add_process(&scene, NULL, cpu_s);
	profile_put_reading(scene.scratch.writer, "energy", "", "package_j", 80);
	profile_put_reading(scene.scratch.writer, "energy", "", "node_busy_s", node_busy_s);
	return scene_fingerprint(&scene);
}

TEST(energy_is_not_divided_by_a_few_ticks)
{
	AUTO_FINGERPRINT struct fingerprint *busy = powered(1, 4), *asleep = powered(0.004, 0.02);

	assert_true(busy->energy.job_estimate_j == 20);
	assert_true(asleep->energy.node_package_j == 80);
	assert_true(isnan(asleep->energy.job_estimate_j));
	assert_reason(asleep, energy.job_estimate_j, "too briefly");
}

TEST(a_job_that_waited_for_a_gpu_is_not_said_to_have_used_none)
{
	SCENE(scene);

	add_process(&scene, NULL, 0);
	profile_add_time(
		scene.scratch.writer,
		&(struct profile_time){
			{.thread = 1, .state = TIME_BLOCKED, .call = CALL_GPU}, SECOND_NS, 0});

	AUTO_FINGERPRINT struct fingerprint *fingerprint = scene_fingerprint(&scene),
					    *without = powered(1, 1);

	assert_null(fingerprint->gpu.devices.items);
	assert_reason(fingerprint, gpu.devices, "listed");
	assert_non_null(without->gpu.devices.items);
}

TEST(a_null_inside_a_row_has_a_reason)
{
	SCENE(scene);

	add_process(&scene, NULL, 1);
	profile_put_reading(scene.scratch.writer, "gpu", "0:1", "held_s", 5);

	AUTO_FINGERPRINT struct fingerprint *fingerprint = scene_fingerprint(&scene);

	assert_int_equal(fingerprint->gpu.devices.count, 1);
	assert_reason(fingerprint, gpu.devices, "MIG");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			counters_stand_only_where_they_cover_the_application_and_little_else),
		cmocka_unit_test(energy_is_not_divided_by_a_few_ticks),
		cmocka_unit_test(a_job_that_waited_for_a_gpu_is_not_said_to_have_used_none),
		cmocka_unit_test(a_null_inside_a_row_has_a_reason),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
