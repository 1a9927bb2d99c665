/* Groups runs into batch jobs, since each node and step of a job may have a profile of its own. */
#pragma once

#include "store/run_list.h"

struct runs_of_job {
	struct run_summary **items;
	size_t count;
};

typedef ARRAY(struct runs_of_job) job_run_groups;

/*
 * Sorts the runs by job, and drops those whose work is also in another run of their job. They must
 * have their `usage`. The result points into `runs`.
 */
job_run_groups jobs_group(run_list *runs);
/* In Unix time, or NAN. */
double run_start_s(const struct run_summary *run);
