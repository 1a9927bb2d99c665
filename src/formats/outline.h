/*
 * A profile as a tree of stretches of time: the job, its processes, their files, and the calls.
 * Times are nanoseconds since `started_ns`, and a process's files and calls lie within it.
 */
#pragma once

#include "analysis/analysis.h"
#include "analysis/files/table.h"
#include "model/trace.h"

#define REMEMBERED_PATHS 1024

struct stretch {
	int64_t start_ns, end_ns;
};

struct outline_process {
	const struct profile_process *row;
	struct stretch time;
	uint64_t cpu_ns, calls[DIRECTIONS], bytes[DIRECTIONS];
	size_t first_use; /* counts from 1 in the profile's uses; 0 for none */
};

enum outline_kind {
	OUTLINE_OPENING, /* from a trace */
	OUTLINE_FILE,	 /* without one: all that the process did with the file */
	OUTLINE_FAILURE, /* the process's calls on the file that failed with one errno */
};

struct outline_file {
	enum outline_kind kind;
	int error;
	int64_t id; /* of the opening or the use */
	int64_t name, tid;
	struct stretch time;
};

struct outline {
	struct trace *trace;
	const struct profile *profile;
	struct file_table files;
	struct fingerprint *fingerprint;
	bool is_traced;
	const char *name;
	int64_t started_ns; /* Unix time */
	struct stretch time;
	ARRAY(struct outline_process) processes;
	size_t *next_uses; /* chains each process's uses */
	struct {
		int64_t name;
		size_t limit;
		char *quoted;
	} paths[REMEMBERED_PATHS];
};

struct outline *outline_open(const char *path, const struct libraries *libraries,
			     struct error *error);
void outline_close(struct outline **address);

/* Visits until `visit` returns false, and fails only for a damaged profile. Openings come by id. */
bool outline_each_file(struct outline *outline, const struct outline_process *process,
		       bool (*visit)(const struct outline_file *file, const struct usage *usage,
				     void *context),
		       void *context, struct error *error);

/* The part of `inner` that is within `outer`, or the nearest moment of `outer`. */
struct stretch stretch_within(struct stretch inner, struct stretch outer);

static inline struct stretch stretch_of_call(const struct trace_call *call, struct stretch outer)
{
	return stretch_within((struct stretch){call->start_ns, call->start_ns + call->duration_ns},
			      outer);
}

/* The path as quoted_text gives it. It lasts until the next call. */
const char *outline_quoted_path(struct outline *outline, int64_t name, size_t limit);
