/* One attempt of a job: the runs that recorded it, and what the scheduler allocated to it. */
#pragma once

#include "store/jobs/accounting.h"
#include "store/summary.h"

struct job_run {
	const struct run_row *row;
	const struct run_usage *usage;
	double start_s; /* in Unix time, or NAN */
};

typedef ARRAY(struct job_run) job_run_list;

/* Sums over the records of the attempt. It has several if the job was resized. */
struct job_allocation {
	const struct job_record *record; /* the last one, or NULL if the accounting has none */
	double number;			 /* of the attempt, by the records before it */
	double start_s, wall_s, core_s, byte_s, cpu_s, steps;
};

struct job_attempt {
	job_run_list runs; /* by start time; no work is in two of them */
	struct job_allocation allocation;
};

typedef ARRAY(struct job_attempt) job_attempt_list;

/* Whether the run shares its job with others of the same id. An import's id is not unique. */
bool job_run_has_scheduler_id(const struct run_row *row, const struct run_usage *usage);
bool job_run_is(const struct job_run *run, const char *recorded);
bool job_run_is_running(const struct job_run *run);
/* The run that recorded the batch script, or a merge of the job. NULL if there is none. */
const struct job_run *job_attempt_script(const struct job_attempt *attempt);

/* Divides the runs and records that have one job id among attempts, which point into them. */
job_attempt_list job_attempts_find(struct run_summary *const *runs, size_t run_count,
				   const struct job_record *records, size_t record_count);
void job_attempts_free(job_attempt_list *attempts);
