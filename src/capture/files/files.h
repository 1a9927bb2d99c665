/* A job's file access, from its records to its profile. */
#pragma once

#include "capture/files/usage_buffer.h"
#include "capture/files/views.h"

struct files {
	struct profile_writer *writer;
	bool is_tracing;
	bool drops_calls; /* set while the limiter cannot free memory */
	int64_t start_ns; /* on the monotonic clock */
	struct path_tree tree;
	struct views views;
	struct usage_buffer usage_buffer;
	struct map open_files, open_inodes;
	size_t sharing_files; /* open files that have no entry of their own in the probes' table */
	struct map fifos;     /* the named pipes that the job made */
	struct map chunks;    /* by process */
	int64_t open_file_count, call_count;
	uint64_t lost_records, dropped_calls;
	/* Called when a name with stack samples is renamed. May be NULL. */
	void (*move_samples)(uint32_t from, uint32_t to, void *context);
	void *context;
};

/* `files` may not move. */
void files_init(struct files *files, struct profile_writer *writer);
/* Reads WHORL_MAX_PATHS. */
bool files_read_limit(struct files *files, struct error *error);
void files_free(struct files *files);
/* `process` is NULL for one that is not known. Returns the name that the call counts for, or 0. */
uint32_t files_take_path(struct files *files, const struct path_record *record,
			 const struct profile_process *process);
/* The current name of one of a thread's open files, or 0. */
uint32_t files_name_of(const struct files *files, uint64_t thread, uint32_t open_file);
/* The name of the pipe with that key, or 0 unless the job made it. */
uint32_t files_own_fifo(const struct files *files, uint64_t key);
void files_take_usage(struct files *files, const struct usage_record *record);
/* Ends the open files that have had no record since then, because their last record was lost. */
void files_end_silent(struct files *files, int64_t since_ns);
void files_save(struct files *files);
