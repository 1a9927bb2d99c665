/* Groups runs into batch jobs, since each node and step of a job may have a profile of its own. */
#pragma once

#include "store/run_list.h"

struct job_runs {
	struct run_summary **items;
	size_t count;
};

typedef ARRAY(struct job_runs) job_runs_list;

/*
 * Sorts the runs by job, and drops those whose work is also in another run of their job. They must
 * have their `usage`. The result points into `runs`.
 */
job_runs_list jobs_group(run_list *runs);
/* In Unix time, or NAN. */
double run_start_s(const struct run_summary *run);
