/* A job as people ask about it: its profiles and the scheduler's accounting, joined. */
#pragma once

#include "model/fingerprint.h"

#include "model/schema/declare.h"

#include "store/jobs/job.def"

/* What a row has beyond its single values. Each makes a large query slower. */
enum job_detail {
	JOB_FINDINGS = 1,
	JOB_FILE_SYSTEMS = 2,
	JOB_PATHS = 4,
};

/* The row is valid only during the call. */
typedef void job_visitor(const struct job_row *job, void *context);

/* In Unix time, or NAN. */
double job_start_s(const struct job_row *job);
