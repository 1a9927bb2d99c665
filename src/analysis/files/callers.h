/* Which of the user's functions made the calls on each file, from the stack samples. */
#pragma once

#include "analysis/code/paths.h"

#define ALL_OPERATIONS ((1U << OPERATION_COUNT) - 1)
#define TRANSFER_OPERATIONS (1U << OPERATION_READ | 1U << OPERATION_WRITE)
/* Added to a set of operations, it leaves out the reads and writes that are known to be large. */
#define ONLY_SMALL_REQUESTS (1U << OPERATION_COUNT)

struct sampled_caller {
	uint32_t name, process;
	int32_t frame; /* 0 if it is unknown */
	uint8_t operation;
	bool has_failed, is_large;
	double time_s;
};

typedef ARRAY(struct sampled_caller) sampled_caller_list;

/* A zeroed one knows no callers. It borrows the tree. */
struct file_callers {
	const struct code_paths *tree;
	sampled_caller_list samples; /* by name and process */
};

struct file_callers file_callers_find(const struct profile *profile, const struct code_paths *tree);
void file_callers_free(struct file_callers *callers);
/* Appends the samples of those of a use's calls that have one of the operations. */
void file_callers_collect(const struct file_callers *callers, const struct profile_use *use,
			  unsigned operations, sampled_caller_list *samples);

/* A function, at the line that took the most of its time. */
struct ranked_caller {
	const struct code_function *function;
	const struct code_frame *frame;
};

/* Fills in up to `room` of them, the largest first, and returns how many. */
size_t file_callers_rank(const struct file_callers *callers, const sampled_caller_list *samples,
			 struct ranked_caller *ranked, size_t room);
/* As in io.c:88, or NULL. */
char *caller_source(const struct ranked_caller *caller);
