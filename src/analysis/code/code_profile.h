/* The time budget, divided among call paths. It borrows from the profile. */
#pragma once

#include "analysis/code/paths.h"
#include "analysis/time/job_budget.h"

/* Thread time in one call path. Several may have the same keys, so sum them. */
struct code_time {
	int32_t path, thread;
	float seconds;
	uint8_t bin;		 /* of the profile */
	uint8_t part;		 /* enum part */
	uint8_t work;		 /* enum work; WORK_UNSEEN for a wait */
	uint8_t role : 4;	 /* enum role, of the code that the budget attributes it to */
	bool is_interpreted : 1; /* it ran the Python interpreter, or queued to */
};

typedef ARRAY(struct code_time) code_time_list;

struct code_profile {
	const struct profile *profile;
	/* Why there are no times, or NULL. The tree is there in any case. */
	const char *absence;
	struct code_paths tree;
	uint8_t *activity_of_node; /* enum activity */
	/*
	 * In no order. They add up to the budget, exactly unless samples were thinned. Launchers,
	 * container runtimes and the waits that the budget leaves out are not among them.
	 */
	code_time_list times;
	double total_s;
	/* The waits that the budget leaves out: those that held up a worker, and all others. */
	code_time_list worker_waits, left_out;
	int *rank_of_thread; /* by id; NO_RANK for a thread of no MPI rank */
	/* A bit for each part that the recording cannot tell from another. Its time is unknown. */
	unsigned ambiguous;
};

/* These move waits into `times`, which then exceed the budget. */
void code_profile_count_worker_waits(struct code_profile *code);
void code_profile_count_all_waits(struct code_profile *code);
/* A zeroed one may be freed too. */
void code_profile_free(struct code_profile *code);
