/* What an attempt ran and where its time went, from the summaries of its nodes and steps. */
#pragma once

#include "store/jobs/attempt.h"
#include "store/jobs/job.h"

/* Fills in the program, the image, the verdict and the findings. The row has its `wall_s`. */
void job_describe_verdict(const struct job_attempt *attempt, struct job_row *row);
