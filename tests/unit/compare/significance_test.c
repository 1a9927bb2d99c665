#include "compare/significance.h"

#include <math.h>

#include "unit.h"

/* Each set bit is a later value, and the low bits are the small values. */
static size_t inversions_of(unsigned order, int size)
{
	size_t count = 0, later = 0;

	for (int i = 0; i < size; i++) {
		count += order >> i & 1 ? 0 : later;
		later += order >> i & 1;
	}
	return count;
}

TEST(the_p_value_is_the_share_of_all_orders)
{
	for (int after = 1; after < 12; after++) {
		double orders[37] = {0}, all = 0, seen = 0;

		for (unsigned order = 0; order < 1 << 12; order++) {
			if (__builtin_popcount(order) != after)
				continue;
			orders[inversions_of(order, 12)]++;
			all++;
		}
		for (int count = 0; count <= after * (12 - after); count++) {
			seen += orders[count];
			assert_between(rank_test_p(12 - after, after, count) * all, seen - 1e-6,
				       seen + 1e-6);
		}
	}
	/* The distribution is symmetric, so this checks the rounding at the largest size in use. */
	assert_between(rank_test_p(47, 47, 47 * 47 / 2), 0.5 - 1e-6, 0.5 + 1e-6);
}

TEST(the_threshold_rises_with_the_discoveries)
{
	assert_true(discovery_threshold((double[]){0.04, 1, 0.02, 0.03}, (double[4]){0}, 4, 0.05) <
		    0);
	assert_true(discovery_threshold((double[]){0.04, 0.049, 0.02, 0.03}, (double[4]){0}, 4,
					0.05) == 0.049);
	assert_true(discovery_threshold((double[]){1, 0.04, 1}, (double[]){0.05, 0.01, 0.05}, 3,
					0.05) == 0.04);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_p_value_is_the_share_of_all_orders),
		cmocka_unit_test(the_threshold_rises_with_the_discoveries),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
