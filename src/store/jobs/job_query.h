/* The one way to get a store's jobs, running ones included. */
#pragma once

#include "base/error.h"
#include "model/libraries.h"
#include "store/jobs/job.h"

/* What a row has beyond its single values. Each makes a large query slower. */
enum job_detail {
	JOB_FINDINGS = 1,
	JOB_FILE_SYSTEMS = 2,
	JOB_PATHS = 4,
};

struct job_query {
	const char *folder;
	text_list conditions; /* as --where takes them; all must hold */
	unsigned details;
	const struct libraries *libraries; /* for a profile without a stored summary */
};

/* Visits the jobs that match and that the caller may read, the latest start first. */
bool job_query_each(const struct job_query *query, job_visitor *visit, void *context,
		    struct error *error);
