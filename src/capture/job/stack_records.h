/* Applies the records that say in which code a thread runs or waits. */
#pragma once

#include "capture/job/job.h"

/* Adds blocked time of one of the probes' buckets to the timeline and to its call path. */
void job_add_wait(struct job *job, struct job_thread *thread, int bucket, int64_t from_ns,
		  int64_t to_ns, int64_t ns);
/* The record's totals must have been counted. */
void job_take_stack(struct job *job, struct job_thread *thread, const struct stack_record *record);
/* Notes where a walk has found the thread. */
void job_take_position(struct job *job, struct job_thread *thread, const struct record *record);
