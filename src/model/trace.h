/*
 * The open files and calls that --trace stores. They are read as a stream, one process at a time.
 */
#pragma once

#include "model/profile.h"

#define NO_OFFSET (-1)

/*
 * One thread's use of one descriptor, or of one file through mappings or io_uring. One without an
 * OPERATION_OPEN in its usage is of a descriptor that was opened elsewhere.
 */
struct trace_open_file {
	int64_t process;
	int64_t id; /* counts from 1 through the whole profile */
	int64_t name, tid;
	struct usage usage; /* its `time` covers its calls from their start */
};

struct trace_call {
	enum operation operation;
	int64_t tid, name;
	int64_t open_file;	       /* 0 for a call by name, or one that failed */
	int64_t start_ns, duration_ns; /* an asynchronous request is the moment of its result */
	int64_t offset;		       /* or NO_OFFSET */
	int64_t result;		       /* the bytes moved, 0, or minus errno */
};

/* Calls that wait to be stored. A zeroed one is empty. */
struct trace_chunk {
	byte_list bytes;
	struct trace_call last;
};

void trace_chunk_add(struct trace_chunk *chunk, const struct trace_call *call);
void trace_chunk_free(struct trace_chunk *chunk);

struct trace;

struct trace *trace_open(const char *path, bool with_address_samples, struct error *error);
void trace_close(struct trace **address);
const struct profile *trace_profile(const struct trace *trace);

/*
 * Each visits a process's rows until `visit` returns false, and fails only for a damaged profile.
 * `name` is in range. Open files come by id. Calls come in order within an open file, but not
 * across them. A call's open file is missing only if the profile is damaged.
 */
bool trace_each_open_file(struct trace *trace, int64_t process,
			  bool (*visit)(const struct trace_open_file *open_file, void *context),
			  void *context, struct error *error);
bool trace_each_call(struct trace *trace, int64_t process,
		     bool (*visit)(const struct trace_call *call, void *context), void *context,
		     struct error *error);
