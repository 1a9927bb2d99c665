/* What an attempt was allocated, and how much of it went unused. */
#pragma once

#include "store/jobs/attempt.h"
#include "store/jobs/job.h"

/* Fills in the start, the wall time, the request and the waste. Returns the start in Unix time. */
double job_describe_usage(const struct job_attempt *attempt, struct job_row *row);
/* Whether the accounting calls the job running, though its profiles show a much later time. */
bool job_record_is_stale(const struct job_attempt *attempt);
