#include "capture/cpu_limit.h"

#include <sys/param.h>

#include "base/clock.h"

/* Most libraries are loaded, and most samples taken, while a job is young. */
#define EARLY_NS (5 * SECOND_NS)
#define EARLY_SHARE_OF_CORE 0.06
#define LATE_SHARE_OF_CORE 0.01
#define SHARE_OF_JOB_CPU 0.005
#define POOL_NS (100 * MILLISECOND_NS)
#define RESERVE_NS (20 * MILLISECOND_NS)
#define CLOCK_INTERVAL_NS (200 * MICROSECOND_NS)

const char *const optional_work_names[OPTIONAL_WORK_COUNT] = {
	[OPTIONAL_SAMPLES] = "samples",
	[OPTIONAL_WAITS] = "waits",
	[OPTIONAL_WAIT_SAMPLES] = "wait_samples",
	[OPTIONAL_MAPPINGS] = "mappings",
	[OPTIONAL_BINARIES] = "binaries",
	[OPTIONAL_NAMES] = "names",
	[OPTIONAL_SMAPS] = "smaps",
	[OPTIONAL_NUMA_MAPS] = "numa_maps",
};

static int64_t earned_ns(int64_t age_ns, int64_t job_cpu_ns)
{
	int64_t early_ns = MIN(age_ns, EARLY_NS);

	return early_ns * EARLY_SHARE_OF_CORE + (age_ns - early_ns) * LATE_SHARE_OF_CORE +
	       job_cpu_ns * SHARE_OF_JOB_CPU;
}

/* Returns the earned time that is left after the repayment. */
static int64_t repay(int64_t *used_ns, int64_t income_ns)
{
	int64_t paid_ns = MIN(*used_ns, income_ns);

	*used_ns -= paid_ns;
	return income_ns - paid_ns;
}

/* The reserves that are in use share the earned time equally, and the pool gets the rest. */
void cpu_limit_refill(struct cpu_limit *limit, int64_t age_ns, int64_t job_cpu_ns)
{
	int64_t income_ns = -earned_ns(limit->age_ns, limit->job_cpu_ns);

	limit->age_ns = MAX(limit->age_ns, age_ns);
	limit->job_cpu_ns = MAX(limit->job_cpu_ns, job_cpu_ns);
	income_ns += earned_ns(limit->age_ns, limit->job_cpu_ns);
	for (int round = 0; round < OPTIONAL_WORK_COUNT; round++) {
		int users = 0;

		for (int work = 0; work < OPTIONAL_WORK_COUNT; work++)
			users += limit->accounts[work].reserve_used_ns > 0;

		int64_t share_ns = users ? income_ns / users : 0;

		for (int work = 0; work < OPTIONAL_WORK_COUNT; work++)
			income_ns -=
				share_ns - repay(&limit->accounts[work].reserve_used_ns, share_ns);
	}
	repay(&limit->pool_used_ns, income_ns);
}

bool cpu_limit_allows(struct cpu_limit *limit, enum optional_work work)
{
	struct optional_account *account = &limit->accounts[work];
	bool is_allowed = account->reserve_used_ns < RESERVE_NS;

	account->skipped += !is_allowed;
	return is_allowed;
}

bool cpu_limit_has_surplus(const struct cpu_limit *limit, enum optional_work work)
{
	return !limit->accounts[work].reserve_used_ns;
}

void cpu_limit_charge(struct cpu_limit *limit, enum optional_work work, int64_t cost_ns)
{
	int64_t pooled_ns = MIN(cost_ns, POOL_NS - limit->pool_used_ns);

	limit->pool_used_ns += pooled_ns;
	limit->accounts[work].reserve_used_ns += cost_ns - pooled_ns;
	limit->accounts[work].spent_ns += cost_ns;
	limit->spent_ns += cost_ns;
}

/*
 * Reading the thread's clock takes a system call, which is a tenth of a sample's cost. So the wall
 * clock stands in for it for a moment. Any longer time off the CPU leads to a new reading.
 */
static int64_t thread_cpu_ns(struct cpu_limit *limit)
{
	int64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);

	if (now_ns - limit->clocked_ns >= CLOCK_INTERVAL_NS) {
		limit->off_cpu_ns = now_ns - clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
		limit->clocked_ns = now_ns;
	}
	return now_ns - limit->off_cpu_ns;
}

struct cpu_timer cpu_limit_start(struct cpu_limit *limit, enum optional_work work)
{
	return (struct cpu_timer){work, thread_cpu_ns(limit), limit->spent_ns};
}

int64_t cpu_limit_stop(struct cpu_limit *limit, const struct cpu_timer *timer)
{
	int64_t inner_ns = limit->spent_ns - timer->spent_ns;
	int64_t cost_ns = thread_cpu_ns(limit) - timer->thread_ns - inner_ns;

	cost_ns = MAX(cost_ns, 0);
	cpu_limit_charge(limit, timer->work, cost_ns);
	return cost_ns;
}
