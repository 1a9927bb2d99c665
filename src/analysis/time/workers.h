/*
 * Decides whose waiting enters the budget. Only worker threads' does, because the waiting of
 * launchers, parents and helper threads would otherwise outweigh the job's real time.
 */
#pragma once

#include "analysis/facts/process_class.h"
#include "analysis/time/attribution.h"

struct workers {
	bool *is_excluded; /* by row of the profile's `times`: it is a wait that does not count */
	/* By row: a worker was held up, and was not merely idle. The budget may still exclude it.
	 */
	bool *holds_up_worker;
	/* The budget's threads. While no worker runs, the first of them represents the job. */
	ARRAY(int64_t) substitutes;
};

struct workers workers_find(const struct attribution *attribution,
			    const struct process_class *processes);
void workers_free(struct workers *workers);
