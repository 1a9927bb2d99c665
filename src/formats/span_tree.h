/*
 * A profile as a tree of spans: the job, its processes, their files, and the calls on those.
 * Times are nanoseconds since `started_ns`, and a process's files and calls lie within it.
 */
#pragma once

#include "analysis/analysis.h"
#include "analysis/files/table.h"
#include "model/trace.h"

#define PATH_CACHE_SLOTS 1024

struct span_time {
	int64_t start_ns, end_ns;
};

struct process_span {
	const struct profile_process *row;
	struct span_time time;
	uint64_t cpu_ns, calls[DIRECTIONS], bytes[DIRECTIONS];
	size_t first_use; /* counts from 1 in the profile's uses; 0 for none */
};

enum file_span_kind {
	FILE_SPAN_OPEN,	  /* one thread's use of one descriptor; needs a trace */
	FILE_SPAN_TOTAL,  /* without a trace: everything that the process did with the file */
	FILE_SPAN_FAILED, /* the process's calls on the file that failed with one errno */
};

struct file_span {
	enum file_span_kind kind;
	int error;
	int64_t id; /* of the open file in the trace, or of the profile's use */
	int64_t name, tid;
	struct span_time time;
};

struct span_tree {
	struct trace *trace;
	const struct profile *profile;
	struct file_table files;
	struct fingerprint *fingerprint;
	struct analysis_details details;
	bool is_traced;
	const char *name;
	int64_t started_ns; /* Unix time */
	struct span_time time;
	ARRAY(struct process_span) processes;
	size_t *next_uses; /* chains each process's uses */
	struct {
		int64_t name;
		size_t limit;
		char *quoted;
	} paths[PATH_CACHE_SLOTS];
};

struct span_tree *span_tree_open(const char *path, const struct libraries *libraries,
				 struct error *error);
void span_tree_close(struct span_tree **address);

/*
 * Visits until `visit` returns false. Open files come in the order of their ids. Fails only for a
 * damaged profile.
 */
bool span_tree_each_file(struct span_tree *tree, const struct process_span *process,
			 bool (*visit)(const struct file_span *file, const struct usage *usage,
				       void *context),
			 void *context, struct error *error);

/* The part of `inner` that is within `outer`, or the nearest moment of `outer`. */
struct span_time span_time_clamp(struct span_time inner, struct span_time outer);

static inline struct span_time span_time_of_call(const struct trace_call *call,
						 struct span_time outer)
{
	return span_time_clamp(
		(struct span_time){call->start_ns, call->start_ns + call->duration_ns}, outer);
}

/* The path as quoted_text gives it. It lasts until the next call. */
const char *span_tree_quoted_path(struct span_tree *tree, int64_t name, size_t limit);
