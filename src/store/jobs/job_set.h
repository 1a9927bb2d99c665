/* The profiles of the jobs that an id or conditions stand for, as one side of a comparison. */
#pragma once

#include "store/jobs/job_query.h"

/* Each has to be analysed, and more would hardly narrow the margins. */
#define JOB_SET_LIMIT 50

struct job_set {
	struct job_row_list jobs; /* with their paths, the latest first */
	size_t beyond_limit, unrecorded, running, unsuccessful; /* those that were left out */
};

/*
 * Takes the jobs that have ended, and for an id its last attempt. Unless a condition is on the id
 * or the state, it takes only completed jobs.
 */
bool job_set_find(struct job_set *set, const struct job_query *query, struct error *error);
void job_set_free(struct job_set *set);

/* Visits the fingerprints of a row that has its paths. */
bool job_each_run(const struct job_row *job, const struct libraries *libraries,
		  fingerprint_visitor *visit, void *context, struct error *error);
