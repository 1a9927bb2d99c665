/* Joins the profiles of a job's nodes and steps into one, reading one at a time. */
#pragma once

#include "model/merge/input.h"

/* A job whose steps `whorl deploy` started. What is not known is NULL, empty or NAN. */
struct deployed_job {
	char *name;
	struct words command; /* as the user wrote it */
	double memory_bytes, time_limit_s;
};

/* Beyond these, the inputs' stack samples are thinned. */
struct stack_limits {
	size_t samples, nodes;
};

#define MERGED_STACK_LIMITS ((struct stack_limits){.samples = 1 << 19, .nodes = 1 << 19})

/*
 * `path` is an empty file, which errors call `name`. Copies of the same input count once.
 * `deployed` is NULL for any other job.
 */
bool merge_profiles(merge_input_list *inputs, const struct deployed_job *deployed,
		    struct stack_limits limits, const char *path, const char *name,
		    struct error *error);
