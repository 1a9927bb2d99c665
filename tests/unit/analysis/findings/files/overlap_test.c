#include "unit.h"

#include "analysis/findings/files/overlap.h"
#include "model/usage.h"

struct requests {
	struct access_pattern pattern;
	uint64_t bytes; /* a bit for each */
};

/* Counts a few requests as the probes do. A `step` of 0 scatters them at random. */
static struct requests make_requests(struct seed *seed, uint64_t step)
{
	struct usage usage = {0};
	struct transfers *moved = &usage.moved[OPERATION_WRITE];
	uint64_t size = 1 + random_below(seed, 4), start = random_below(seed, 24), bytes = 0;
	uint64_t last = 0, last_step = 0, calls = 1 + random_below(seed, 5);

	for (uint64_t call = 0; call < calls; call++) {
		uint64_t at = step ? start + call * step : random_below(seed, 60);

		moved->with[PATTERN_ANY].calls++;
		moved->with[PATTERN_ANY].bytes += size;
		moved->with[PATTERN_RANDOM].calls += call && at != last + size;
		moved->irregular_calls += call > 1 && at - last != last_step;
		span_widen(&usage.ranges[OPERATION_WRITE], (struct span){at, at + size});
		bytes |= ((1ULL << size) - 1) << at;
		last_step = at - last;
		last = at;
	}
	return (struct requests){access_pattern_of(&usage, OPERATION_WRITE), bytes};
}

TEST(a_verdict_is_true_and_equal_steps_always_get_one)
{
	struct seed seed = {{1, 2, 3}};
	int verdicts[OVERLAP_CERTAIN + 1] = {0};

	for (int round = 0; round < 200000; round++) {
		uint64_t first_step = random_below(&seed, 9), second_step = random_below(&seed, 9);
		struct requests a = make_requests(&seed, first_step);
		struct requests b = make_requests(&seed, second_step);
		enum overlap overlap = access_patterns_overlap(a.pattern, b.pattern);

		if (overlap != OVERLAP_POSSIBLE || (first_step && first_step == second_step))
			assert_int_equal(overlap,
					 a.bytes & b.bytes ? OVERLAP_CERTAIN : OVERLAP_NONE);
		verdicts[overlap]++;
	}
	for (int overlap = OVERLAP_NONE; overlap <= OVERLAP_CERTAIN; overlap++)
		assert_true(verdicts[overlap] > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_verdict_is_true_and_equal_steps_always_get_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
