#pragma once

#include <stdint.h>

#include "base/words.h"
#include "deploy/choices/plan.h"

struct tune_request {
	struct plan wanted; /* has the job, the site and any forced scheduler */
	const char *objective,
		*output; /* these and the next two replace the job file's, if given */
	double runs, time_s;
	uint64_t seed;
	bool is_quiet;
	const struct words *settings; /* of --set */
};

/* Searches, and writes what won. Returns what `whorl tune --format json` prints. */
json_t *tune_job(const struct tune_request *request, struct error *error);
