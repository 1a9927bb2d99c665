#include "unit.h"

#include <math.h>
#include <stdbool.h>

#include "control/govern/shares.h"

#define MOST_REQUESTS 12
#define SLACK 1e-6

static void check_pair(const struct quota_request *a, const struct quota_request *b)
{
	bool is_cut = a->granted_cores<a->wanted_cores - SLACK, is_raised = b->granted_cores> b
			      ->min_cores +
		      SLACK;

	if (a->priority > b->priority)
		assert_false(is_cut && is_raised);
	if (a->priority == b->priority && is_raised)
		assert_between(a->granted_cores / a->wanted_cores,
			       b->granted_cores / b->wanted_cores - SLACK, 1);
}

TEST(priority_comes_first_then_proportion_within_floors_and_capacity)
{
	struct seed seed = {{1}};

	for (int trial = 0; trial < 3000; trial++) {
		struct quota_request requests[MOST_REQUESTS];
		size_t count = random_below(&seed, MOST_REQUESTS + 1);
		double capacity = 12 * erand48(seed.state), wanted = 0, granted = 0;

		for (size_t i = 0; i < count; i++) {
			double min_cores = 0.01 + erand48(seed.state);

			requests[i] = (struct quota_request){
				random_below(&seed, 3), min_cores,
				min_cores + random_below(&seed, 4) * erand48(seed.state)};
			capacity += min_cores;
			wanted += requests[i].wanted_cores;
		}
		shares_divide(requests, count, capacity);
		for (size_t i = 0; i < count; i++) {
			granted += requests[i].granted_cores;
			assert_between(requests[i].granted_cores, requests[i].min_cores,
				       requests[i].wanted_cores);
			for (size_t j = 0; j < count; j++)
				check_pair(&requests[i], &requests[j]);
		}
		assert_between(granted, fmin(capacity, wanted) - SLACK, capacity + 1e-9);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(priority_comes_first_then_proportion_within_floors_and_capacity),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
