#include "unit.h"

#include "base/clock.h"
#include "capture/cpu_limit.h"

#define TICK_NS (100 * MILLISECOND_NS)
#define TICKS 6000

/* Each kind of work takes all that it is allowed, in pieces of its own size. */
static struct cpu_limit run_greedily(const int64_t *costs_ns, int cores)
{
	struct cpu_limit limit = {0};

	for (int64_t age_ns = 0; age_ns <= TICKS * TICK_NS; age_ns += TICK_NS) {
		cpu_limit_refill(&limit, age_ns, age_ns * cores);
		for (int work = 0; work < OPTIONAL_WORK_COUNT; work++)
			while (costs_ns[work] && cpu_limit_allows(&limit, work))
				cpu_limit_charge(&limit, work, costs_ns[work]);
	}
	return limit;
}

TEST(all_work_together_keeps_to_its_share_and_none_starves)
{
	struct seed seed = {{1}};

	for (int round = 0; round < 20; round++) {
		int64_t costs_ns[OPTIONAL_WORK_COUNT];
		int cores = random_below(&seed, 8);

		for (int work = 0; work < OPTIONAL_WORK_COUNT; work++)
			costs_ns[work] = MICROSECOND_NS * 50 << random_below(&seed, 12);

		struct cpu_limit limit = run_greedily(costs_ns, cores);
		double earned_s = seconds(TICKS * TICK_NS) * (0.01 + 0.005 * cores);

		assert_between(seconds(limit.spent_ns), earned_s, earned_s + 1.2);
		for (int work = 0; work < OPTIONAL_WORK_COUNT; work++) {
			assert_true(seconds(limit.accounts[work].spent_ns) >
				    0.9 * earned_s / OPTIONAL_WORK_COUNT);
			assert_int_equal(limit.accounts[work].skipped, TICKS + 1);
		}
	}
}

TEST(one_kind_alone_gets_it_all)
{
	struct cpu_limit limit =
		run_greedily((int64_t[OPTIONAL_WORK_COUNT]){[OPTIONAL_SMAPS] = MILLISECOND_NS}, 0);

	assert_between(seconds(limit.spent_ns), 6, 6.5);
}

TEST(a_long_rest_saves_up_little)
{
	struct cpu_limit limit = {0};

	cpu_limit_refill(&limit, 86400 * SECOND_NS, 0);
	cpu_limit_charge(&limit, OPTIONAL_BINARIES, SECOND_NS);
	assert_false(cpu_limit_allows(&limit, OPTIONAL_BINARIES));
	assert_true(cpu_limit_allows(&limit, OPTIONAL_SAMPLES));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(all_work_together_keeps_to_its_share_and_none_starves),
		cmocka_unit_test(one_kind_alone_gets_it_all),
		cmocka_unit_test(a_long_rest_saves_up_little),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
