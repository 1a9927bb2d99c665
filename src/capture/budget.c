#include "capture/budget.h"

#include <sys/param.h>

#include "base/clock.h"

/* Most libraries are met, and most samples taken, while a job is young. */
#define EARLY_NS (5 * SECOND_NS)
#define EARLY_SHARE_OF_CORE 0.06
#define LATE_SHARE_OF_CORE 0.01
#define SHARE_OF_JOB_CPU 0.005
#define POOL_NS (100 * MILLISECOND_NS)
#define RESERVE_NS (20 * MILLISECOND_NS)

const char *const optional_work_names[OPTIONAL_WORK_COUNT] = {
	[OPTIONAL_SAMPLES] = "samples",	  [OPTIONAL_WAITS] = "waits",
	[OPTIONAL_MAPPINGS] = "mappings", [OPTIONAL_BINARIES] = "binaries",
	[OPTIONAL_SMAPS] = "smaps",	  [OPTIONAL_NUMA_MAPS] = "numa_maps",
};

static int64_t allowance_ns(int64_t age_ns, int64_t job_cpu_ns)
{
	int64_t early_ns = MIN(age_ns, EARLY_NS);

	return early_ns * EARLY_SHARE_OF_CORE + (age_ns - early_ns) * LATE_SHARE_OF_CORE +
	       job_cpu_ns * SHARE_OF_JOB_CPU;
}

/* Returns what is left of the income. */
static int64_t repay(int64_t *used_ns, int64_t income_ns)
{
	int64_t paid_ns = MIN(*used_ns, income_ns);

	*used_ns -= paid_ns;
	return income_ns - paid_ns;
}

/* The reserves that are in use share the income equally, and the pool gets the rest. */
void cpu_budget_earn(struct cpu_budget *budget, int64_t age_ns, int64_t job_cpu_ns)
{
	int64_t income_ns = -allowance_ns(budget->age_ns, budget->job_cpu_ns);

	budget->age_ns = MAX(budget->age_ns, age_ns);
	budget->job_cpu_ns = MAX(budget->job_cpu_ns, job_cpu_ns);
	income_ns += allowance_ns(budget->age_ns, budget->job_cpu_ns);
	for (int round = 0; round < OPTIONAL_WORK_COUNT; round++) {
		int users = 0;

		for (int work = 0; work < OPTIONAL_WORK_COUNT; work++)
			users += budget->accounts[work].reserve_used_ns > 0;

		int64_t share_ns = users ? income_ns / users : 0;

		for (int work = 0; work < OPTIONAL_WORK_COUNT; work++)
			income_ns -=
				share_ns - repay(&budget->accounts[work].reserve_used_ns, share_ns);
	}
	repay(&budget->pool_used_ns, income_ns);
}

bool cpu_budget_allows(struct cpu_budget *budget, enum optional_work work)
{
	struct optional_account *account = &budget->accounts[work];
	bool is_allowed = account->reserve_used_ns < RESERVE_NS;

	account->skipped += !is_allowed;
	return is_allowed;
}

bool cpu_budget_is_ample(const struct cpu_budget *budget, enum optional_work work)
{
	return !budget->accounts[work].reserve_used_ns;
}

void cpu_budget_charge(struct cpu_budget *budget, enum optional_work work, int64_t cost_ns)
{
	int64_t pooled_ns = MIN(cost_ns, POOL_NS - budget->pool_used_ns);

	budget->pool_used_ns += pooled_ns;
	budget->accounts[work].reserve_used_ns += cost_ns - pooled_ns;
	budget->accounts[work].spent_ns += cost_ns;
	budget->spent_ns += cost_ns;
}

struct cpu_timer cpu_budget_start(const struct cpu_budget *budget, enum optional_work work)
{
	return (struct cpu_timer){work, clock_read_ns(CLOCK_THREAD_CPUTIME_ID), budget->spent_ns};
}

int64_t cpu_budget_stop(struct cpu_budget *budget, const struct cpu_timer *timer)
{
	int64_t inner_ns = budget->spent_ns - timer->spent_ns;
	int64_t cost_ns =
		MAX(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - timer->thread_ns - inner_ns, 0);

	cpu_budget_charge(budget, timer->work, cost_ns);
	return cost_ns;
}
