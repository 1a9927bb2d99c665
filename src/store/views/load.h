/* `whorl list --load`: who loads each file system. */
#pragma once

#include "store/views/jobs.h"
#include "store/views/totals.h"

struct load_row {
	const struct fingerprint_file_system *file_system; /* as the group's first run saw it */
	const char *group; /* the value of the column that runs are grouped by */
	size_t jobs;
	struct io_totals io;
	double time_share; /* of all groups' time on that file system */
	const struct runs_of_job *last_job;
	size_t position;
};

typedef ARRAY(struct load_row) load_row_list;

/* Shared file systems come first, and then the most time. The rows point into the runs. */
load_row_list load_rows(const job_run_groups *jobs, const struct schema_key *grouping);
