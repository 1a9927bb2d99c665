/* The time budget of the whole job, and of each bin of its timeline. */
#pragma once

#include "analysis/facts/uncounted_io.h"
#include "analysis/time/job_budget.h"

/* Returns the job's shares, by part. */
const double *describe_timeline(const struct attribution *attribution,
				const struct job_budget *budget, struct uncounted_bytes uncounted,
				struct fingerprint *out);
