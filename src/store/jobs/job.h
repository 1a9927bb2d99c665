/* A job as people ask about it: its profiles and the scheduler's accounting, joined. */
#pragma once

#include "model/fingerprint.h"

#include "model/schema/declare.h"

#include "store/jobs/job.def"

/* The row is valid only during the call. */
typedef void job_visitor(const struct job_row *job, void *context);

/* In Unix time, or NAN. */
double job_start_s(const struct job_row *job);
