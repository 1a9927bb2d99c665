/*
 * The call stacks of a profile. The item with id N is at index N - 1, and 0 means none. A stored
 * id may have gaps before it, which the reader closes.
 *
 *     stack sample ──> node ──> location ──> lines ──> function, source file
 *
 * Ids are not identities: the recorder may store one function, location or call path twice.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "model/names.h"

/* Longer names and paths are cut. */
#define MAX_CODE_NAME_BYTES 1024
/* The reader cuts a call path that has more frames, inlined ones included. */
#define MAX_PATH_FRAMES 4096

struct profile_function {
	enum language language;
	char *name;	/* demangled */
	int32_t source; /* where it is declared */
	int32_t line;
};

#define MAX_INLINED_CALLS 64

/* One function at a location. There are several where calls were inlined. */
struct profile_line {
	int32_t location, function;
	int32_t source, line;
};

/*
 * A place in code. In native code it is a file offset in an object; for a caller, one byte before
 * the return address. Python code has no object, and generated code has no offset.
 */
struct profile_location {
	int32_t object;
	uint64_t offset;
	/* In `lines`, innermost first. There are none if it was never named. Read, not stored. */
	uint32_t first_line, line_count;
};

/* In place of the offset, where only the object is known. */
#define UNKNOWN_OFFSET UINT64_MAX

/* The location of a node that stands for frames which could not be unwound. */
#define LOCATION_CUT 0

/*
 * The outermost nodes of a CPU sample in R may have LANGUAGE_R. They are no callers, but where the
 * script was shortly after the sample: its innermost function or statement, under the one with the
 * nearest loop around that. Their line is that of the `for` loop that was running, or 0.
 */
#define R_STATEMENT "<statement>"
#define R_ANONYMOUS "<anonymous>"
/* The source of a package's function. */
#define R_PACKAGE_SOURCE "<package>"

/* One frame on a call path. The outermost has no parent, and a parent's id is below its child's. */
struct profile_node {
	int32_t parent, location;
};

/*
 * Time that a thread spent in one call path. It divides the rows of `times` that have the same
 * thread, state, call, stack and work. The state is TIME_SAMPLED or TIME_BLOCKED. Samples are
 * thinned as they grow in number, and those that stay get more time, so sums are estimates.
 */
struct profile_stack_sample {
	int32_t thread, stack;
	uint8_t state, call, work;
	int32_t node;  /* 0 if the stack is unknown */
	uint32_t path; /* the file that the call was about, if that is known */
	/* With a path: what the call did. A large read or write asked for over 4 KiB. */
	uint8_t operation;
	bool has_failed, is_large;
	/* They are equal for a CPU sample. Waits in one place are joined, and lie between them. */
	int64_t from_ns, to_ns;
	int64_t ns;
};

/* Where a thread that had not ended was last seen. */
struct profile_position {
	int32_t thread, node;
	uint8_t state, call;
	int64_t since_ns; /* when its wait began, or when it was sampled */
};

struct call_tree {
	ARRAY(char *) sources; /* paths of source files */
	ARRAY(struct profile_function) functions;
	ARRAY(struct profile_line) lines;
	ARRAY(struct profile_location) locations;
	ARRAY(struct profile_node) nodes;
	ARRAY(struct profile_stack_sample) samples; /* by thread, then time */
	ARRAY(struct profile_position) positions;   /* by thread */
};

/* The line of a location in R code. NULL for any other location. */
const struct profile_line *r_line_at(const struct call_tree *tree, int32_t location);
void call_tree_free(struct call_tree *tree);
