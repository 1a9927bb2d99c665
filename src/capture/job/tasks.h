/* The start, exec and end of a job's processes and threads. */
#pragma once

#include "capture/job/job.h"

/* For the first record of a thread. It adds the thread's process too, if that is new. */
struct job_thread *job_add_thread(struct job *job, const struct record *record);
/* After an exec, the thread continues in a new row of a new process. */
void job_change_program(struct job *job, struct job_thread *thread, const struct record *record);
/* The process ends with its last thread. */
void job_remove_thread(struct job *job, struct job_thread *thread);
/* Ends the threads that have had no record since then, because their exits were lost. */
void job_end_silent(struct job *job, int64_t since_ns);
