/* Copies one input's rows into a merged profile, with new ids and on the common clock. */
#pragma once

#include "base/map.h"
#include "model/merge/call_paths.h"
#include "model/merge/input.h"
#include "model/profile_writer.h"

/* In place of an input's kernel, it leaves the identities of files as they are. */
#define SAME_KERNEL (-1)

/* What the merged profile has so far. */
struct merged_rows {
	struct profile_writer *writer;
	int64_t bin_ns, wall_ns;
	int64_t containers, processes, threads, names, open_files, stack_samples;
	struct map objects, stacks; /* are shared by the inputs */
	struct merged_paths paths;
	ARRAY(struct profile_time) times;
};

void rows_init(struct merged_rows *rows, struct profile_writer *writer, int64_t bin_ns,
	       int64_t wall_ns);
bool rows_copy(struct merged_rows *rows, struct trace *trace, const struct merge_input *input,
	       struct error *error);
/* For a copy of a single profile, whose `kernel` is SAME_KERNEL. No other input may follow. */
void rows_copy_untraced(struct merged_rows *rows, const struct profile *profile,
			const struct merge_input *input);
/* Also frees them. */
void rows_finish(struct merged_rows *rows);
/* Returns the merged bin that an input's bin goes to. */
int rows_bin(const struct merged_rows *rows, const struct merge_input *input,
	     const struct profile *profile, int bin);
