#include "unit.h"

#include "plan/margin.h"

#define TRIALS 4000
#define MOST_RUNS 30

static const struct margin_rule rule = {.prior_spread = 0.15, .least_factor = 1.15};

static double log_normal(struct seed *seed, double spread)
{
	double radius = sqrt(-2 * log(1 - erand48(seed->state)));

	return exp(spread * radius * cos(2 * M_PI * erand48(seed->state)));
}

static double share_that_fits(size_t count, double spread)
{
	struct need needs[MOST_RUNS];
	struct seed seed = {{4}};
	int fits = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		for (size_t i = 0; i < count; i++)
			needs[i] = (struct need){log_normal(&seed, spread), NAN, NEED_MEASURED};
		fits += log_normal(&seed, spread) <= margin_limit(needs, count, rule).value;
	}
	return (double)fits / TRIALS;
}

TEST(the_next_run_nearly_always_fits)
{
	assert_between(share_that_fits(1, rule.prior_spread), 0.98, 0.999);
	assert_between(share_that_fits(5, rule.prior_spread), 0.98, 0.999);
	assert_between(share_that_fits(MOST_RUNS, 0.5), 0.98, 0.999);
}

TEST(no_mix_of_runs_gives_less_than_one_of_them_needed)
{
	struct need needs[MOST_RUNS];
	struct seed seed = {{5}};

	for (int trial = 0; trial < TRIALS; trial++) {
		size_t count = 1 + random_below(&seed, 6);

		for (size_t i = 0; i < count; i++)
			needs[i] = (struct need){log_normal(&seed, 2), log_normal(&seed, 2),
						 random_below(&seed, 3)};

		struct limit limit = margin_limit(needs, count, rule);

		for (size_t i = 0; i < count; i++) {
			assert_true(limit.value >= needs[i].seen * rule.least_factor);
			assert_true(needs[i].certainty != NEED_EXHAUSTED ||
				    limit.value > needs[i].requested);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_next_run_nearly_always_fits),
		cmocka_unit_test(no_mix_of_runs_gives_less_than_one_of_them_needed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
