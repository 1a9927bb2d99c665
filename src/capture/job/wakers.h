/* Stores who ended each thread's waits. */
#pragma once

#include "capture/job/job.h"

/* Adds what the record's sums have gained. */
void job_take_wakers(struct job *job, struct job_thread *thread, const struct record *record);
/* A thread's last wake-ups may be reported after its end. */
void job_remember_waker(struct job *job, const struct job_thread *thread);
void job_save_wakers(struct job *job);
