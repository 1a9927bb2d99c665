/* The scheduler's records of jobs, in the form that can be stored. */
#pragma once

#include "host/schedulers/slurm_accounting.h"

#include "model/schema/declare.h"

#include "store/jobs/accounting.def"

/* The record is valid only during the call. */
typedef void job_record_visitor(const struct job_record *record, void *context);

/*
 * Asks sacct, which sacct_is_present() must have found. A record replaces an earlier one with the
 * same `raw_id` and `start_s`. To keep up to date, ask again from a little before the last time.
 */
bool job_records_each(const struct sacct_query *query, job_record_visitor *visit, void *context,
		      struct error *error);
/* Every user if the caller is root or owns the shared folder, and otherwise the caller. */
uid_t job_records_visible_user(const char *folder);
/*
 * Whether the folder is meant to hold every job, so that rows with no profile belong in its list.
 * A user's own `profiles/` is not, and neither is a copy from another cluster. `has_joined_job`
 * tells whether any row has both `profiles` and a `cluster`.
 */
bool job_records_belong_in(const char *folder, bool has_profiles, bool has_joined_job);
