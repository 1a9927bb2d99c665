/* Sweeps over a large array, as the slow sampling of an old job sees them. */
#include "unit.h"

#include "analysis/analysis.h"
#include "base/clock.h"

#define ARRAY_BYTES (1 << 30)
#define CACHE_BYTES (16 << 20)
#define FIRST_PAGE 0x100000
#define PERIOD_NS (50 * MILLISECOND_NS)
#define BIN_NS (1000 * SECOND_NS)

static struct profile *new_profile(void)
{
	struct profile *profile = alloc_zeroed(1, sizeof(*profile));

	*profile = (struct profile){.bin_ns = BIN_NS, .bins = 1};
	array_push(&profile->readings,
		   {alloc_string("cache"), alloc_string("3"), alloc_string("bytes"), CACHE_BYTES});
	return profile;
}

/* It follows the one before. The period wobbles as the recorder's does. */
static void add_sweep(struct profile *profile, const char *program, int64_t resident_bytes,
		      int samples, double bytes_per_s)
{
	int32_t id = profile->processes.count + 1;
	int64_t start_ns = profile->wall_ns, period_ns = PERIOD_NS;
	struct seed seed = {{id, 2, 3}};

	for (int i = 0; i < samples; i++) {
		if (i % 100 == 0)
			period_ns = PERIOD_NS / 10 * 9 + random_below(&seed, PERIOD_NS / 5);
		profile->wall_ns += period_ns;

		uint64_t offset = fmod(seconds(profile->wall_ns) * bytes_per_s, resident_bytes);

		array_push(&profile->address_samples,
			   {.thread = id,
			    .time_ns = profile->wall_ns,
			    .pages = {FIRST_PAGE + offset / SAMPLED_PAGE_BYTES},
			    .near = 1});
	}
	array_push(&profile->processes, {.id = id,
					 .pid = id,
					 .start_ns = start_ns,
					 .end_ns = profile->wall_ns,
					 .program = alloc_string(program),
					 .resident_bytes = resident_bytes});
	array_push(&profile->threads, {.id = id,
				       .process = id,
				       .tid = id,
				       .start_ns = start_ns,
				       .end_ns = profile->wall_ns});
	array_push(&profile->times,
		   {{.thread = id, .state = TIME_RUNNING}, profile->wall_ns - start_ns, 0});
	array_push(&profile->times, {{.thread = id, .state = TIME_SAMPLED, .work = WORK_OTHER},
				     profile->wall_ns - start_ns,
				     samples});
}

static double share_of(const struct profile *profile, enum part part)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint =
		analysis_fingerprint(profile, &(struct libraries){0});

	return fingerprint->budget[part];
}

static double share_of_sweep(int samples, double bytes_per_s, enum part part)
{
	CLEANUP(profile_free) struct profile *profile = new_profile();

	add_sweep(profile, "sweep", ARRAY_BYTES, samples, bytes_per_s);
	return share_of(profile, part);
}

TEST(a_slow_sweep_computes_however_rare_the_samples)
{
	struct seed seed = {{4, 5, 6}};

	for (int round = 0; round < 10; round++) {
		double bytes_per_s = 100e6 + random_below(&seed, 400e6);

		assert_true(share_of_sweep(1000, bytes_per_s, PART_COMPUTE) > 0.85);
		/* Part of one pass, at one period, may be either. */
		assert_true(share_of_sweep(100, bytes_per_s / 3, PART_UNKNOWN) > 0.85);
	}
}

TEST(a_fast_sweep_waits_for_memory_though_it_keeps_step_for_a_while)
{
	struct seed seed = {{7, 8, 9}};

	for (int round = 0; round < 30; round++)
		assert_true(share_of_sweep(1000, 3e9 + random_below(&seed, 30e9), PART_MEMORY) >
			    0.7);
}

TEST(a_process_with_few_samples_goes_by_its_size_or_its_like)
{
	CLEANUP(profile_free) struct profile *alike = new_profile();
	CLEANUP(profile_free) struct profile *small = new_profile();

	add_sweep(alike, "sweep", ARRAY_BYTES, 100, 7e9);
	for (int i = 0; i < 20; i++) {
		add_sweep(alike, "sweep", ARRAY_BYTES, 20, 7e9);
		add_sweep(small, "sweep", CACHE_BYTES / 2, 20, 7e9);
	}
	assert_true(share_of(alike, PART_MEMORY) > 0.9);
	assert_true(share_of(small, PART_COMPUTE) == 1);
	assert_true(isnan(share_of_sweep(20, 7e9, PART_COMPUTE)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_slow_sweep_computes_however_rare_the_samples),
		cmocka_unit_test(a_fast_sweep_waits_for_memory_though_it_keeps_step_for_a_while),
		cmocka_unit_test(a_process_with_few_samples_goes_by_its_size_or_its_like),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
