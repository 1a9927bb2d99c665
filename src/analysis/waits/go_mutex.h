/*
 * A goroutine that waits for a sync.Mutex is parked, and no thread holds its stack. What remains to
 * be seen is the lock's slow path, threads that keep waking each other, and cores that stay idle.
 */
#pragma once

#include "analysis/waits/contention.h"

struct go_contention {
	/* Its `lost_s` is the least that was lost, since the parked goroutines are not counted. */
	struct contention lock;
	double busy_cores;
	bool is_serial;	 /* one goroutine worked at a time; otherwise they mostly spun */
	bool is_priced;	 /* the true loss is within a factor of 2 */
	bool is_in_rand; /* it is the lock of math/rand's shared generator */
};

struct go_contention go_contention_find(const struct code_profile *code,
					const struct job_budget *budget, double cores);
