/* Tells from well-known functions on a stack what a thread waits at. */
#pragma once

#include "analysis/code/paths.h"

enum wait_mark {
	MARK_CONDITION = 1 << 0,
	MARK_SEMAPHORE = 1 << 1,
	MARK_MUTEX = 1 << 2,
	MARK_MONITOR = 1 << 3, /* Java's `synchronized` */
	MARK_SPIN_LOCK = 1 << 4,
	MARK_CRITICAL = 1 << 5, /* OpenMP's critical sections and locks */
	MARK_BARRIER = 1 << 6,
	MARK_OPENMP = 1 << 7,
	MARK_POOL = 1 << 8,	    /* the threads that a library or runtime keeps for itself */
	MARK_HOUSEKEEPING = 1 << 9, /* a library's timer or event loop */
	MARK_ACCEPT = 1 << 10,
	MARK_PYTHON = 1 << 11,
	MARK_JOIN = 1 << 12,	 /* of a Python thread */
	MARK_GO_MUTEX = 1 << 13, /* its slow path */
	MARK_GO_QUEUE = 1 << 14, /* a channel or a condition */
	MARK_RECEIVER = 1 << 15, /* of a channel of Rust's standard library */
};

/* It looks at a function or a path only when it is first asked. */
struct wait_marks {
	const struct code_paths *tree;
	uint32_t *of_function, *of_path;
};

#define AUTO_WAIT_MARKS CLEANUP(wait_marks_free)

struct wait_marks wait_marks_new(const struct code_paths *tree);
void wait_marks_free(struct wait_marks *marks);
unsigned wait_marks_of_function(struct wait_marks *marks, int32_t function);
/* Of all its frames together. */
unsigned wait_marks_of(struct wait_marks *marks, int32_t path);

/* A collector, compiler or timer of a language's runtime, going by its name. */
bool is_housekeeping_thread(const struct profile_thread *thread);
