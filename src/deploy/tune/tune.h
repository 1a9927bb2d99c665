/* Searches for a job's best configuration, and writes it into a new job file. */
#pragma once

#include "deploy/tune/result.h"

struct tune_request {
	struct plan_request wanted; /* has the job, the site and any forced scheduler */
	/* These override the job file, unless they are NULL or NAN. */
	const char *objective, *output;
	double runs, time_s;
	uint64_t seed;
	bool is_quiet;
};

/* Free the result afterwards, whatever the outcome. */
bool tune_job(const struct tune_request *request, struct tune_result *result, struct error *error);
