/* `whorl list --congestion`: periods in which several jobs waited for one file system. */
#pragma once

#include "store/views/jobs.h"
#include "store/views/totals.h"

/* One job's part in one congested period. */
struct congestion_row {
	char *file_system; /* a node's own is named NODE:PATH */
	double start_s, length_s;
	size_t jobs;
	double all_time_s; /* of all jobs in the period */
	const struct run_summary *run;
	struct io_totals io;
	size_t position;
};

typedef ARRAY(struct congestion_row) congestion_row_list;

/* The period that cost the most time comes first. The rows point into the runs. */
congestion_row_list congestion_rows(const job_run_groups *jobs);
void congestion_rows_free(congestion_row_list *rows);
