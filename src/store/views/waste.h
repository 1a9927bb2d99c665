/* `whorl list --waste`: who requests cores and memory, and leaves them idle. */
#pragma once

#include "store/views/jobs.h"

struct waste_row {
	const char *group; /* the value of the column that jobs are grouped by */
	size_t jobs, unjudged_jobs;
	double core_hours, idle_core_hours, gib_hours, idle_gib_hours; /* NAN if unknown */
	size_t position;
};

typedef ARRAY(struct waste_row) waste_row_list;

/* The most idle core-hours come first. The rows borrow the runs' texts. */
waste_row_list waste_rows(const job_run_groups *jobs, const struct schema_key *grouping);
