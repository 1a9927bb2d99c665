#include "scratch_profile.h"

#include <math.h>

#include "base/clock.h"
#include "capture/timeline.h"

TEST(merging_keeps_every_sum_and_the_peak)
{
	for (unsigned short round = 0; round < 10; round++) {
		struct seed seed = {{round, 5, 6}};
		struct scratch_profile scratch = scratch_profile_create();
		struct timeline timeline;
		int64_t now = 0, by_call[CALL_COUNT] = {0}, bytes = 0, peak = 0;

		timeline_init(&timeline, scratch.writer);
		for (int step = 0; step < 300; step++) {
			int64_t length =
				random_below(&seed, 1ULL << random_below(&seed, 30 + round));
			int64_t amount = random_below(&seed, length + 1);
			struct time_key key = {.thread = 1,
					       .call = random_below(&seed, CALL_COUNT)};

			timeline_add_time(&timeline, key, now, now + length, amount);
			timeline_add_bytes(&timeline, SERIES_READ, now, now + length, amount);
			timeline_note_memory(&timeline, now, amount);
			if (!random_below(&seed, 20))
				timeline_save(&timeline);
			by_call[key.call] += amount;
			bytes += amount;
			peak = amount > peak ? amount : peak;
			now += length;
		}
		timeline_save(&timeline);
		timeline_free(&timeline);

		CLEANUP(profile_free) struct profile *profile = scratch_profile_read(&scratch);
		double highest = 0;

		array_each (time, &profile->times)
			by_call[time->key.call] -= time->ns;
		for (int call = 0; call < CALL_COUNT; call++)
			assert_int_equal(by_call[call], 0);
		for (int bin = 0; bin < profile->bins; bin++) {
			bytes -= (int64_t)fmax(profile->series[SERIES_READ][bin], 0);
			highest = fmax(highest, profile->series[SERIES_MEMORY][bin]);
		}
		assert_int_equal(bytes, 0);
		assert_int_equal(highest, peak);
		assert_int_equal(profile->wall_ns, now);
	}
}

TEST(a_day_has_as_few_bins_as_a_minute_and_time_stays_in_its_place)
{
	struct scratch_profile scratch = scratch_profile_create();
	int64_t hour = 3600 * SECOND_NS;
	struct timeline timeline;

	timeline_init(&timeline, scratch.writer);
	timeline_add_time(&timeline, (struct time_key){.thread = 1}, 6 * hour, 7 * hour, hour);
	timeline_extend(&timeline, 24 * hour);
	timeline_save(&timeline);
	timeline_free(&timeline);

	CLEANUP(profile_free) struct profile *profile = scratch_profile_read(&scratch);

	assert_in_range(profile->bins, PROFILE_MAX_BINS / 2, PROFILE_MAX_BINS);
	assert_true(profile->times.count > 0);
	array_each (time, &profile->times) {
		assert_in_range(time->key.bin, 6 * hour / profile->bin_ns,
				7 * hour / profile->bin_ns);
		assert_true(time->ns <= profile->bin_ns + 4);
	}
}

TEST(a_table_too_large_to_merge_at_once_keeps_each_bin_s_time)
{
	enum {
		KEYS = 100
	};
	struct scratch_profile scratch = scratch_profile_create();
	struct timeline timeline;

	timeline_init(&timeline, scratch.writer);

	int64_t bin_ns = timeline.bin_ns;

	for (int bin = 0; bin < PROFILE_MAX_BINS + 2; bin++)
		for (int i = 0; i < KEYS; i++)
			timeline_add_time(&timeline,
					  (struct time_key){.thread = 1,
							    .call = i % 10,
							    .work = i / 10 % 5,
							    .state = i / 50},
					  bin * bin_ns, bin * bin_ns, bin + 1);
	timeline_save(&timeline);
	timeline_free(&timeline);

	CLEANUP(profile_free) struct profile *profile = scratch_profile_read(&scratch);

	assert_int_equal(profile->times.count, KEYS * (PROFILE_MAX_BINS / 2 + 1));
	array_each (time, &profile->times)
		assert_int_equal(time->ns, 4 * time->key.bin + 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merging_keeps_every_sum_and_the_peak),
		cmocka_unit_test(a_day_has_as_few_bins_as_a_minute_and_time_stays_in_its_place),
		cmocka_unit_test(a_table_too_large_to_merge_at_once_keeps_each_bin_s_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
