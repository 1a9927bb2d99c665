/* Words the change that makes a job's threads fit its CPUs. */
#pragma once

#include "analysis/findings/crowding.h"

/* The threads that would run after the change. */
int fewer_threads_count(const struct diagnosis *job, const struct crowding *crowding);
/* Sets `advice`, and `change` if variables help and cannot harm. */
void fewer_threads_advise(const struct diagnosis *job, const struct crowding *crowding,
			  struct fingerprint_finding *out);
/* As "Change -t 1 to -t 2", or NULL if no option of the process gives it `from` threads. */
char *thread_option_change(const struct profile *profile, int64_t process, int from, int to);
/* The same for the options with those names. */
char *count_option_change(const struct words *arguments, const char *const names[], int from,
			  int to);
