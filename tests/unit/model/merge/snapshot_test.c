#include "unit.h"

#include <math.h>
#include <unistd.h>

#include "model/merge/snapshot.h"

#define SOURCE FIXTURES "/formats/version-4.whorl"

struct totals {
	int64_t thread_ns[64][8], read_bytes, written_bytes;
	double sampled_ns, peak_bytes, series[SERIES_COUNT];
};

static struct totals totals_of(const struct profile *profile)
{
	struct totals totals = {0};
	struct usage usage;

	array_each (time, &profile->times)
		totals.thread_ns[time->key.thread % 64][time->key.state % 8] += time->ns;
	array_each (sample, &profile->call_tree.samples)
		totals.sampled_ns += sample->ns;
	array_each (use, &profile->uses) {
		profile_use_usage(profile, use, &usage);
		totals.read_bytes += usage.moved[OPERATION_READ].with[PATTERN_ANY].bytes;
		totals.written_bytes += usage.moved[OPERATION_WRITE].with[PATTERN_ANY].bytes;
	}
	for (int bin = 0; bin < profile->bins; bin++) {
		totals.peak_bytes = fmax(totals.peak_bytes, profile->series[SERIES_MEMORY][bin]);
		for (int series = SERIES_MEMORY + 1; series < SERIES_COUNT; series++)
			totals.series[series] += fmax(profile->series[series][bin], 0);
	}
	return totals;
}

static struct profile *snapshot_of(struct snapshot_limits limits)
{
	char path[] = "/tmp/whorl-test-XXXXXX";
	struct error error;

	close(mkstemp(path));

	struct profile *profile =
		snapshot_write(SOURCE, limits, path, &error) ? profile_read(path, &error) : NULL;

	unlink(path);
	if (!profile) {
		fail_msg("%s", error.cause);
		abort();
	}
	return profile;
}

TEST(any_limits_keep_the_totals)
{
	CLEANUP(profile_free) struct profile *whole = profile_read(SOURCE, &(struct error){0});
	struct totals truth = totals_of(whole);
	struct seed seed = {{21}};

	assert_true(truth.read_bytes && truth.sampled_ns && truth.peak_bytes);
	for (int trial = 0; trial < 8; trial++) {
		struct snapshot_limits limits = {8 << random_below(&seed, 8),
						 512 << random_below(&seed, 3),
						 1 << random_below(&seed, 12), trial % 2};
		CLEANUP(profile_free) struct profile *snapshot = snapshot_of(limits);
		struct totals kept = totals_of(snapshot);

		assert_memory_equal(kept.thread_ns, truth.thread_ns, sizeof(truth.thread_ns));
		assert_int_equal(kept.read_bytes, truth.read_bytes);
		assert_int_equal(kept.written_bytes, truth.written_bytes);
		assert_int_equal(kept.peak_bytes, truth.peak_bytes);
		for (int series = 0; series < SERIES_COUNT; series++)
			assert_between(kept.series[series] - truth.series[series], -1, 1);
		assert_between(kept.sampled_ns / truth.sampled_ns, 0.8, 1.2);
		assert_between(snapshot->call_tree.samples.count, 1, limits.stack_samples);
		assert_int_equal(snapshot->address_samples.count,
				 limits.keeps_address_samples ? whole->address_samples.count : 0);
		assert_int_equal(profile_started_ns(snapshot), profile_started_ns(whole));
		assert_int_equal(snapshot->wall_ns, whole->wall_ns);
	}
}

TEST(a_large_job_gets_coarse_snapshots)
{
	CLEANUP(profile_free)
	struct profile *snapshot = snapshot_of((struct snapshot_limits){8, 64, 1, false});
	int with_addresses = 0;

	assert_between(snapshot->bins, 4, 6);
	for (size_t node = 0; node < 1000; node++)
		with_addresses += snapshot_limits_for(1000, node).keeps_address_samples;
	assert_int_equal(with_addresses, 8);
	assert_true(snapshot_limits_for(8, 7).keeps_address_samples);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_limits_keep_the_totals),
		cmocka_unit_test(a_large_job_gets_coarse_snapshots),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
