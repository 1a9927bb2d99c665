#include "unit.h"

#include <math.h>

#include "deploy/tune/constraint.h"

TEST(a_condition_means_what_it_does_in_c)
{
	struct seed seed = {{5}};

	for (int trial = 0; trial < 500; trial++) {
		int a = 1 + random_below(&seed, 6), b = 1 + random_below(&seed, 6),
		    c = 1 + random_below(&seed, 12);
		AUTO_FREE char *text = alloc_printf("%d", c);
		struct constraint_value items[] = {{"a", NULL, a},
						   {"b", NULL, b},
						   {"c", text, NAN},
						   {"image", a % 2 ? "plain" : "avx", NAN}};
		const constraint_values *values = &(constraint_values){items, 4, 4};

		assert_int_equal(constraint_check("a * b <= c", values), a * b <= c);
		assert_int_equal(constraint_check("a+b*2>c", values), a + b * 2 > c);
		assert_int_equal(constraint_check("c % a == 0", values), c % a == 0);
		assert_int_equal(constraint_check("c / 2 < b OR a >= 5", values),
				 c < 2 * b || a >= 5);
		assert_int_equal(constraint_check("image != plain or b = 1", values),
				 a % 2 == 0 || b == 1);
	}
}

TEST(a_malformed_condition_is_neither_met_nor_violated)
{
	static const char *const texts[] = {"",
					    "a",
					    "a <",
					    "typo < 3",
					    "1 < a < 3",
					    "a =< 3",
					    "a <> 3",
					    "x == y",
					    "image > 2",
					    "a * < 3",
					    "a < 9 or b",
					    "(a) < 3",
					    "a < 3 and a > 1"};
	struct constraint_value items[] = {{"a", NULL, 2}, {"image", "plain", NAN}};
	const constraint_values *values = &(constraint_values){items, 2, 2};

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		if (constraint_check(texts[i], values) != CONSTRAINT_INVALID)
			fail_msg("'%s' was taken", texts[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_condition_means_what_it_does_in_c),
		cmocka_unit_test(a_malformed_condition_is_neither_met_nor_violated),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
