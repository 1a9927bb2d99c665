/*
 * Attributes each thread's CPU time to its samples. The scheduler measures exactly how long a
 * thread ran, and the samples show what it ran.
 */
#pragma once

#include "analysis/facts/stacks.h"

struct thread_time {
	size_t first_row, end_row; /* in the profile's `times` */
	double running_s, runnable_s, blocked_s;
	double sampled_running_s; /* the running time in bins that have a sample */
	bool is_brief;		  /* it has too few samples of its own */
	bool is_attributed;	  /* samples, its own or other threads', divide its running time */
};

struct attribution {
	const struct profile *profile;
	const struct stack_classes *stacks;
	int64_t sample_count;
	const char *absence; /* why the samples cannot be used, or NULL */
	double *sample_s;    /* by row of `times`: the running time that its samples represent */
	struct thread_time *threads; /* by id */
	/* The application's running time in each bin: on all nodes, and by node. */
	double running_s[PROFILE_MAX_BINS], (*node_running_s)[PROFILE_MAX_BINS];
};

struct attribution attribute_cpu_time(const struct profile *profile,
				      const struct stack_classes *stacks);
void attribution_free(struct attribution *attribution);

struct row_time {
	enum part part;
	double seconds;
	bool is_wait; /* it enters the budget only for a worker thread */
};

/* The time of one row of `times`. Running time is in a thread's samples if it has any. */
struct row_time attributed_time(const struct attribution *attribution, size_t row);

#define each_row_of(row, thread)                                                                   \
	for (size_t row = (thread)->first_row; (row) < (thread)->end_row; (row)++)
