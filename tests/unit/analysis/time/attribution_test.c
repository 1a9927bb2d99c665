#include "scene.h"

#include "base/clock.h"

#define BINS 50
#define BIN_NS (20 * MILLISECOND_NS)

/* A second in the kernel, for all that 50 samples in its first bins tell. 950 were dropped. */
static struct fingerprint *sampled_in(int bins)
{
	SCENE(scene);
	struct profile_writer *writer = scene.scratch.writer;

	scene_count(&scene, scene_process(&scene, "solver", SECOND_NS), COUNTER_CPU_NS, SECOND_NS);
	profile_put_number(writer, "wall_ns", SECOND_NS);
	profile_put_number(writer, "bin_ns", BIN_NS);
	profile_put_reading(writer, "cache", "3", "bytes", 1 << 25);
	profile_put_reading(writer, "cache", "3", "instances", 1);
	profile_put_number(writer, "lost_samples", 950);
	for (int bin = 0; bin < BINS; bin++) {
		struct time_key key = {.thread = 1, .bin = bin, .state = TIME_RUNNING};

		profile_add_time(writer, &(struct profile_time){key, BIN_NS, 0});
		key.state = TIME_SAMPLED;
		key.call = CALL_FAULT;
		if (bin < bins)
			profile_add_time(writer,
					 &(struct profile_time){key, BINS / bins * MILLISECOND_NS,
								BINS / bins});
	}
	return scene_fingerprint(&scene);
}

TEST(samples_from_before_a_long_gap_do_not_stand_for_it)
{
	AUTO_FINGERPRINT struct fingerprint *thinned = sampled_in(BINS), *cut_off = sampled_in(2);

	assert_between(thinned->budget[PART_SYSTEM], 0.999, 1);
	assert_between(cut_off->budget[PART_UNKNOWN], 0.999, 1);
	assert_non_null(strstr(fingerprint_reason(cut_off, budget[PART_COMPUTE]), "dropped"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(samples_from_before_a_long_gap_do_not_stand_for_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
