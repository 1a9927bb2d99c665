#include "unit.h"

#include <math.h>

#include "analysis/findings/files/concurrency.h"
#include "base/clock.h"

#define SECONDS 30

TEST(both_agree_with_a_look_at_every_second)
{
	struct seed seed = {{1, 2, 3}};

	for (int round = 0; round < 2000; round++) {
		double sums[SECONDS] = {0}, rates[SECONDS] = {0}, peak = 0, wall_s = 0;
		timed_amount_list items = {0};

		for (uint64_t count = random_below(&seed, 12); count--;) {
			uint64_t from = random_below(&seed, SECONDS);
			uint64_t to = from + random_below(&seed, SECONDS - from + 1);
			double amount = 1.0 + random_below(&seed, 10);

			array_push(&items, {{from * SECOND_NS, to * SECOND_NS}, amount});
			for (uint64_t second = from; second < to; second++) {
				sums[second] += amount;
				rates[second] = fmax(rates[second], amount / (to - from));
			}
		}
		for (int second = 0; second < SECONDS; second++) {
			peak = fmax(peak, sums[second]);
			wall_s += fmin(rates[second], 1);
		}
		assert_between(timed_amounts_peak(&items), peak, peak);
		assert_between(timed_amounts_wall_s(&items), wall_s - 1e-9, wall_s + 1e-9);
		array_free(&items);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_agree_with_a_look_at_every_second),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
