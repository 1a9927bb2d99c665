#include "unit.h"

#include <math.h>

#include "base/alloc.h"
#include "base/statistics.h"

#define assert_near(value, expected) assert_between(value, (expected)-1e-4, (expected) + 1e-4)

TEST(the_normal_distribution_has_its_tabulated_values)
{
	assert_near(normal_density(0), 0.39894);
	assert_near(normal_density(-2), 0.05399);
	assert_near(normal_probability_below(1.95996), 0.975);
	assert_near(normal_probability_below(-1), 0.15866);
	assert_between(normal_probability_below(-10), 7.6e-24, 7.7e-24);
}

TEST(students_distribution_has_its_tabulated_values)
{
	static const struct {
		double share, freedom, half_width;
	} table[] = {{0.95, 1, 12.7062}, {0.95, 2, 4.3027}, {0.95, 2.5, 3.5747}, {0.95, 5, 2.5706},
		     {0.95, 30, 2.0423}, {0.95, 1e6, 1.96}, {0.9, 10, 1.8125},	 {0.99, 3, 5.8409}};

	for (size_t i = 0; i < COUNT_OF(table); i++)
		assert_near(student_half_width(table[i].share, table[i].freedom),
			    table[i].half_width);
}

TEST(a_quantile_lies_between_its_neighbours)
{
	const double values[] = {1, 2, 4, 8};

	assert_near(sorted_quantile(values, 4, 0), 1);
	assert_near(sorted_quantile(values, 4, 0.5), 3);
	assert_near(sorted_quantile(values, 4, 0.75), 5);
	assert_near(sorted_quantile(values, 4, 1), 8);
	assert_near(sorted_quantile(values, 1, 0.9), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_normal_distribution_has_its_tabulated_values),
		cmocka_unit_test(students_distribution_has_its_tabulated_values),
		cmocka_unit_test(a_quantile_lies_between_its_neighbours),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
