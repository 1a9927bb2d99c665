/* The advice of `whorl size` for rows of `whorl jobs`. */
#pragma once

#include "model/libraries.h"
#include "plan/results.h"
#include "store/jobs/job.h"

/* Keeps a copy of the job if it is among the first few, or needed more than those kept. */
void job_sample_add(struct job_row_list *sample, const struct job_row *job);
/*
 * For jobs of one user and size, with their paths. It reads their profiles in child processes,
 * and leaves out those that have another number of tasks than `model`.
 */
struct size_advice job_sample_advice(const struct job_row_list *sample, const struct job_row *model,
				     const struct libraries *libraries);
