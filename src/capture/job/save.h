/* Writes what has changed in a job to its profile. */
#pragma once

#include "capture/job/job.h"

void job_save(struct job *job);
void job_put_thread(struct profile_writer *writer, struct job_thread *thread, int64_t end_ns);
