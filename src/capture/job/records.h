/* Applies each record to the job: its time, counters, memory, samples and file access. */
#pragma once

#include "capture/job/job.h"

/* The context is a struct job. */
void job_take(const struct record *record, void *context);
struct record_sink job_sink(struct job *job);
