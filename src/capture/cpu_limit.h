/*
 * One budget of CPU time for all that the recorder can leave undone: a token bucket that fills
 * with the job's age and with its CPU time. No kind of work can starve another, since each has a
 * reserve of its own beside the common pool.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum optional_work {
	OPTIONAL_SAMPLES,  /* unwinding stacks and decoding instructions */
	OPTIONAL_WAITS,	   /* unwinding the stacks of threads that block */
	OPTIONAL_MAPPINGS, /* /proc/PID/maps */
	OPTIONAL_BINARIES, /* symbols and unwind tables */
	OPTIONAL_SMAPS,
	OPTIONAL_NUMA_MAPS,
	OPTIONAL_WORK_COUNT
};

extern const char *const optional_work_names[OPTIONAL_WORK_COUNT];

/* All zeroes is a full budget. */
struct cpu_limit {
	int64_t age_ns, job_cpu_ns; /* that it has been paid for */
	int64_t pool_used_ns, spent_ns;
	struct optional_account {
		int64_t reserve_used_ns; /* beyond the reserve, this is a debt */
		int64_t spent_ns;
		uint64_t skipped;
	} accounts[OPTIONAL_WORK_COUNT];
};

struct cpu_timer {
	enum optional_work work;
	int64_t thread_ns, spent_ns;
};

/* Both times are totals since the job's start. */
void cpu_limit_refill(struct cpu_limit *limit, int64_t age_ns, int64_t job_cpu_ns);
/* Whether the work may be done now. A refusal counts as skipped work. */
bool cpu_limit_allows(struct cpu_limit *limit, enum optional_work work);
/* For work that is only a precaution: whether it has not had to draw on its reserve. */
bool cpu_limit_has_surplus(const struct cpu_limit *limit, enum optional_work work);
/* Work that has begun may overdraw the budget, and then waits until the debt is paid. */
void cpu_limit_charge(struct cpu_limit *limit, enum optional_work work, int64_t cost_ns);

/* These time the calling thread. Timers may nest: the outer one is not charged for the inner. */
struct cpu_timer cpu_limit_start(const struct cpu_limit *limit, enum optional_work work);
/* Charges the time since the start, and returns it. */
int64_t cpu_limit_stop(struct cpu_limit *limit, const struct cpu_timer *timer);
