/* Stores each thread's latest long wait, and what could end it. That tells a hang from a pause. */
#pragma once

#include "capture/job/job.h"

/* It takes every record of the thread. */
void job_follow_long_wait(struct job *job, struct job_thread *thread, const struct record *record);
