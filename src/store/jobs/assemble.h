/*
 * Makes job_rows from the summaries of profiles and from accounting records. The rows of one key
 * depend only on the runs and records with that key, so an index can update one job at a time.
 */
#pragma once

#include "store/jobs/accounting.h"
#include "store/jobs/attempt.h"
#include "store/jobs/job.h"
#include "store/run_list.h"

/*
 * A run needs its `usage` and `row.path`. To store one, keep `row` and `usage` by their schemas:
 * its signature is not used. The key of a record is its `raw_id`.
 */
char *job_key_of_run(const struct run_summary *run);
/* A folder needs the accounting only if it has such a run, or if job_records_belong_in() it. */
bool job_run_is_of_slurm(const struct run_summary *run);

/* Everything that has one key, in any order. Either list may be empty. */
struct job_sources {
	struct run_summary *const *runs;
	size_t run_count;
	const struct job_record *records;
	size_t record_count;
};

/* Fills in the row of one attempt. Clear it afterwards. */
void job_describe(const struct job_attempt *attempt, struct job_row *row);
/* Visits a row for each attempt. A reused id gives the rows of all the jobs that had it. */
void job_assemble(const struct job_sources *sources, job_visitor *visit, void *context);
/* The same for runs and records of any keys. */
void job_assemble_all(const struct job_sources *sources, job_visitor *visit, void *context);
