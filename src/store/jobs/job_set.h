/* The profiles of the jobs that an id or conditions stand for, as one side of a comparison. */
#pragma once

#include "store/jobs/job_query.h"

/* Each has to be analysed, and more would hardly narrow the margins. */
#define JOB_SET_LIMIT 50

struct job_set {
	ARRAY(text_list) jobs; /* the paths of each one, the latest first */
	size_t beyond_limit, unrecorded, running, unsuccessful; /* those that were left out */
};

/*
 * Takes the jobs that have ended, and for an id its last attempt. Unless a condition is on the id
 * or the state, it takes only completed jobs.
 */
bool job_set_find(struct job_set *set, const struct job_query *query, struct error *error);
void job_set_free(struct job_set *set);
