/* The enumerations in a profile, and the names that it stores for them as part of its format. */
#pragma once

#include <stddef.h>

enum origin {
	ORIGIN_FOUND, /* the command itself, a container's first process, or one already running */
	ORIGIN_FORK,
	ORIGIN_EXEC, /* continues its parent */
	ORIGIN_COUNT,
};

enum time_state {
	TIME_RUNNING,
	TIME_RUNNABLE,
	TIME_BLOCKED,
	TIME_SAMPLED, /* an estimate of the running time, in more detail */
	TIME_STATE_COUNT,
};

/* The kind of instructions around a sample. */
enum work {
	WORK_UNSEEN,
	WORK_OTHER,
	WORK_SPIN,
	WORK_SCALAR,
	WORK_VECTOR_64,
	WORK_VECTOR_128,
	WORK_VECTOR_256,
	WORK_VECTOR_512,
	WORK_VECTOR_SCALABLE,
	WORK_COUNT,
};

enum language {
	LANGUAGE_NATIVE,
	LANGUAGE_PYTHON,
	LANGUAGE_JIT,
	LANGUAGE_R,
	LANGUAGE_COUNT,
};

extern const char *const language_names[LANGUAGE_COUNT];

/* Of the application's processes together, by bin. */
enum series {
	SERIES_MEMORY, /* the highest value; the others are sums */
	SERIES_READ,
	SERIES_WRITTEN,
	SERIES_SENT,
	SERIES_RECEIVED,
	SERIES_COUNT,
};

enum name_kind {
	NAMES_ORIGIN,
	NAMES_STATE,
	NAMES_CALL,
	NAMES_WORK,
	NAMES_SERIES,
	NAMES_COUNTER,
	NAMES_OPERATION,
	NAMES_FIGURE,
	NAMES_TRANSPORT,
	NAMES_LANGUAGE,
	NAMES_WAKE,
	NAMES_AWAITED,
	NAME_KIND_COUNT,
};

#define NAMES_PER_KIND_LIMIT 256

const char *names_of_kind(enum name_kind kind);
/* NULL past the last. */
const char *names_get(enum name_kind kind, int number);
const char *names_transport(int transport);
