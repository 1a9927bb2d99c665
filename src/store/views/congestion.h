/* `--congestion`: periods in which several jobs waited for one file system. */
#pragma once

#include "store/jobs/job.h"
#include "store/views/totals.h"

struct busy_job {
	size_t serial;
	char *id, *user, *program, *path;
};

/* A period in which one job kept one file system busy, in Unix time. */
struct busy_interval {
	char *file_system; /* a node's own is named NODE:PATH */
	double start_s, end_s;
	const struct busy_job *job;
	struct io_totals io;
};

/* One job's part in one congested period. */
struct congestion_row {
	const char *file_system;
	double start_s, length_s;
	size_t jobs;
	double all_time_s; /* of all jobs in the period */
	const struct busy_job *job;
	struct io_totals io;
	size_t position;
};

typedef ARRAY(struct busy_interval) busy_interval_list;
typedef ARRAY(struct congestion_row) congestion_row_list;

/* A zeroed one is empty. */
struct congestion {
	ARRAY(struct busy_job *) jobs;
	busy_interval_list intervals;
	congestion_row_list rows;
};

/* A job may be added in parts. `serial` tells jobs apart. */
void congestion_add(struct congestion *congestion, const struct job_row *job, size_t serial);
/* Makes the rows. The period that cost the most time comes first. */
void congestion_find(struct congestion *congestion);
void congestion_free(struct congestion *congestion);
