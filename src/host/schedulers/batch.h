/* Finds the batch job and the step that a process belongs to. */
#pragma once

#include <sys/types.h>

#include "base/words.h"
#include "host/schedulers/batch_job.h"

/* `pid` is the process whose environment it is. */
void batch_read(struct batch_job *batch, const struct words *environment, pid_t pid);
void batch_read_own(struct batch_job *batch);
/* Queries the scheduler if the environment gave no time limit. That loads it, so call sparingly. */
void batch_ask_time_limit(struct batch_job *batch);
void batch_free(struct batch_job *batch);
