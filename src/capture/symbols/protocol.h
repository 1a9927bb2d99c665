/*
 * Between the recorder and its helper. The helper's standard input is a socket that already holds
 * the limits, with the file for the replies, and then each task, with its files.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "capture/symbols/kept_binary.h"

/* All of a batch must fit in the socket's buffer. */
#define MAX_BATCH_TASKS 48
#define MAX_BATCH_OFFSETS 8192

struct helper_limits {
	int64_t memory_bytes;
	int64_t cpu_ns; /* for each step of each task */
};

enum naming_kind {
	NAMING_BINARY,
	NAMING_VDSO,
	NAMING_PERF_MAP,
};

struct naming_request {
	enum naming_kind kind;
	bool wants_lines, has_part[BINARY_PART_COUNT];
	char object[NAME_MAX + 1];
	uint64_t offsets[]; /* addresses, for a perf map */
};

/* How far a task has come. If the helper dies, the last of these tells what killed it. */
enum naming_progress {
	NAMING_NOT_BEGUN,
	NAMING_BEGUN,
	NAMING_HAS_FUNCTIONS,
	NAMING_DONE,
};

/* With lines it is an answer, and without them it reports progress. */
struct naming_reply {
	uint32_t task, progress;
	uint32_t index, line_count, has_symbol;
};

/* The function, the file where it is declared, and the line's file follow it. */
struct replied_line {
	int32_t declared_line, line;
	uint32_t lengths[3];
};
