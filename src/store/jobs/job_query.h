/* The one way to get a store's jobs, running ones included. */
#pragma once

#include "base/error.h"
#include "model/libraries.h"
#include "store/jobs/job.h"

struct job_query {
	const char *folder;
	text_list conditions; /* as --where takes them; all must hold */
	unsigned details;
	const struct libraries *libraries; /* for a profile without a stored summary */
};

/* Visits the jobs that match and that the caller may read, the latest start first. */
bool job_query_each(const struct job_query *query, job_visitor *visit, void *context,
		    struct error *error);
