/* Runtimes that run tasks on a pool of threads, whose idle threads look for work before they sleep.
 */
#pragma once

#include "analysis/findings/diagnosis.h"

struct pool_runtime {
	const char *const *prefixes; /* of its functions */
	const char *variable;	     /* that sizes it, or NULL */
	const char *call;	     /* with which a program sizes it */
};

/* The pool in which the process spends most of its CPU time, or NULL. */
const struct pool_runtime *task_pool_of(const struct diagnosis *job, int64_t process);
/* Adds the time in which Go's scheduler yields or looks for work, which counts as computing. */
void task_pools_add_searching(const struct diagnosis *job, double *by_bin_s);
