/*
 * Limits the CPU time of the recorder's optional work. It is a token bucket that fills with the
 * job's wall time and CPU time. Each kind of work has its own reserve beside the common pool, so
 * none can starve another.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum optional_work {
	OPTIONAL_SAMPLES,      /* unwinding stacks and decoding instructions */
	OPTIONAL_WAITS,	       /* unwinding the stacks of threads that block */
	OPTIONAL_WAIT_SAMPLES, /* and again, to tell apart callers that block in one place */
	OPTIONAL_MAPPINGS,     /* /proc/PID/maps */
	OPTIONAL_BINARIES,     /* symbols and unwind tables */
	OPTIONAL_NAMES,	       /* functions and source lines, mostly in the helper */
	OPTIONAL_SMAPS,
	OPTIONAL_NUMA_MAPS,
	OPTIONAL_WORK_COUNT
};

extern const char *const optional_work_names[OPTIONAL_WORK_COUNT];

/* A zeroed one has a full bucket. */
struct cpu_limit {
	int64_t age_ns, job_cpu_ns; /* the totals for which time has been earned so far */
	int64_t pool_used_ns, spent_ns;
	int64_t clocked_ns, off_cpu_ns; /* when the thread's clock was read, and how far behind */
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
/* For precautionary work: whether its reserve is still untouched. */
bool cpu_limit_has_surplus(const struct cpu_limit *limit, enum optional_work work);
/*
 * Work that has begun may overdraw the limit. That kind of work then waits until the debt is
 * repaid.
 */
void cpu_limit_charge(struct cpu_limit *limit, enum optional_work work, int64_t cost_ns);

/* These time the calling thread. Timers may nest: the outer one is not charged for the inner. */
struct cpu_timer cpu_limit_start(struct cpu_limit *limit, enum optional_work work);
/* Charges the time since the start, and returns it. */
int64_t cpu_limit_stop(struct cpu_limit *limit, const struct cpu_timer *timer);
