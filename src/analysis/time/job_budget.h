/* The job's time budget: in all, for each thread, and for each bin of the timeline. */
#pragma once

#include "analysis/time/budget.h"
#include "analysis/time/memory_bound.h"
#include "analysis/time/workers.h"

struct bin_budget {
	struct budget budget;
	double running_s;
	double working_s; /* running, and neither spinning nor communicating */
};

struct job_budget {
	struct budget total;
	struct budget *threads; /* by id */
	struct bin_budget *bins;
	double *counted_s; /* by row of the profile's `times`: how much of it is in the budget */
	const bool *holds_up_worker; /* borrowed from struct workers */
	/* A bit for each part that this recording cannot tell from another, and the reason. */
	unsigned ambiguous;
	const char *ambiguity;
};

struct job_budget job_budget_sum(const struct attribution *attribution,
				 const struct process_class *processes,
				 const struct workers *workers, const struct memory_bound *memory);
void job_budget_free(struct job_budget *budget);
/* Why the budget has no bound and no phases, or NULL. */
const char *job_budget_absence(const struct job_budget *budget);

/* Divides the time of one row of `times`. Only computing goes to more than one part. */
struct budget budget_of_row(const struct memory_bound *memory, const struct time_key *key,
			    enum part part, double time_s);
