/* Questions that the rules about a job's parallelism share. */
#pragma once

#include "analysis/findings/diagnosis.h"

/* The CPUs that the job could keep busy. */
double usable_cpus(const struct diagnosis *job);
/* Whether the thread ran or queued in that row of `times`. */
bool row_is_active(const struct profile_time *row);
/* Whether it is CPU time that gets work done: not waiting, spinning or communicating. */
bool time_is_useful(const struct code_time *time);
/* A compiler's or collector's thread, which works beside a serial program too. */
bool thread_serves_runtime(const struct profile_thread *thread);
/* A fork has no command line of its own, so this is the one of the program that forked. */
const struct words *command_line_of(const struct profile *profile, int64_t process);
/* Whether it is that process or a descendant of it. */
bool process_is_within(const struct profile *profile, int64_t process, int64_t ancestor);

/* A program that does the same on several cores, or NULL. The argument may be NULL. */
const char *parallel_compressor_for(const char *program);

bool function_is_openmp(const struct code_function *function);

enum path_trait {
	PATH_STARTS_UP = 1, /* in the loader, or in Python's own start or imports */
	PATH_IN_OPENMP = 2,
	PATH_IN_MAIN_GOROUTINE = 4,
};

/* The traits of each path, by its id. */
uint8_t *path_traits_find(const struct code_paths *tree);

/* Sums seconds by path into the user's functions. Returns the hottest line of the largest, or 0. */
int32_t heaviest_user_frame(const struct code_paths *tree, const double *by_path);
