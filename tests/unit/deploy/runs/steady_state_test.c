#include "unit.h"

#include "deploy/runs/steady_state.h"

/* The second at which a job settles, with a window of 10 s, or 0. */
static int settles_at(int growing_s, int busier_from_s)
{
	usage_sample_list samples = {0};
	int second = 0;

	for (double cpu_s = 0; ++second < 60 && !steady_state_is_reached(&samples, 10);) {
		cpu_s += second >= busier_from_s ? 4 : 1;
		array_push(&samples, {second, cpu_s, pow(1.1, fmin(second, growing_s))});
	}
	array_free(&samples);
	return second < 60 ? second - 1 : 0;
}

TEST(memory_and_cores_must_both_hold_for_a_window)
{
	assert_int_equal(settles_at(0, 0), 11);
	assert_int_equal(settles_at(20, 0), 30);
	assert_int_equal(settles_at(99, 0), 0);
	assert_between(settles_at(0, 9), 16, 18);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(memory_and_cores_must_both_hold_for_a_window)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
