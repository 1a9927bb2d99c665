/* The live processes and threads of a recorded job, kept up to date from its records. */
#pragma once

#include "capture/command_end.h"
#include "capture/connections.h"
#include "capture/containers.h"
#include "capture/cpu_limit.h"
#include "capture/files/files.h"
#include "capture/memory/footprint.h"
#include "capture/memory/tmpfs_inodes.h"
#include "capture/samples.h"
#include "capture/thread_paths.h"
#include "capture/timeline.h"

struct job_process {
	uint64_t key;
	struct profile_process row;
	size_t threads;
	bool changed, is_command;
	struct container_position position;
	struct mappings mappings;
	ARRAY(uint64_t) samples_by_cpu;
	int64_t cgroup_checked_at_age_ns; /* for the quota collector */
};

struct job_thread {
	uint64_t key;
	struct job_thread_row {
		int64_t id, tid, start_ns, allowed_cpus;
		char name[16];
	} row;
	/* Its counters when the row began, or NULL for all 0. The row has what they gained since.
	 */
	__u64 *earlier_counters;
	struct job_process *process;
	bool changed, changed_counters[COUNTER_COUNT];
	int64_t last_ns;
	int64_t first_running_ns, first_cpu_ns; /* its totals when it was first seen */
	struct thread_totals last;
	struct {
		uint8_t call;
		int32_t stack;
	} wait_stacks[WAIT_STACKS];
	struct thread_paths paths;
	struct profile_long_wait long_wait; /* its `thread` is 0 unless it is in one */
	uint32_t opened_fifo; /* the name of the job's own pipe, if that wait is to open one */
};

struct job {
	struct profile_writer *writer;
	int64_t start_ns;    /* on the monotonic clock; all other times count from it */
	int64_t end_ns;	     /* INT64_MAX until counting stops */
	int64_t last_end_ns; /* of any process */
	int64_t last_record_ns;
	/* Since then it has started and ended nothing, used no path, and kept about that size. */
	int64_t steady_since_ns, steady_bytes;
	struct command_end command_end;
	struct map processes, threads;
	int64_t process_count, thread_count;
	size_t live_application_processes;
	int64_t running_ns;			     /* of all threads so far */
	uint64_t runnable_ns, totals[COUNTER_COUNT]; /* of the application's */
	int64_t hidden_processes;
	bool is_nested; /* within another recording */
	bool memory_seen, has_stacks;
	struct cpu_limit cpu_limit;
	struct timeline timeline;
	struct containers containers;
	struct footprint footprint;
	struct tmpfs_inodes tmpfs_inodes;
	struct samples samples;
	struct {
		struct map unsaved;
		struct id_table pairs, ended_threads;
	} wakers;
	struct files files;
	int64_t renaming_work; /* the stack samples and threads that renames have gone through */
	struct connections connections;
	/* Called now and then, also in the middle of a long backlog. May be NULL. */
	void (*between_records)(void *context);
	void *context;
	uint64_t records;
};

void job_init(struct job *job, struct profile_writer *writer, const struct libraries *libraries);
void job_free(struct job *job);
/* Frees what the process owns. */
void job_process_free(struct job_process *process);
/* The record's time since the job's start, and no later than its end. */
int64_t job_time_of(const struct job *job, const struct record *record);
/* On the monotonic clock. It moves on to the command's exec, if that is the first record. */
void job_start_at(struct job *job, int64_t start_ns);
/* Stops counting. The timeline ends at `end_ns` or at the last record, whichever is later. */
void job_end_at(struct job *job, int64_t end_ns);
/* `cpus` is the number that the job may use. */
void job_tick(struct job *job, int64_t time_ns, unsigned cpus);
/* False for a part of a container runtime, and for a process whose PID is not visible. */
bool job_process_is_application(const struct job_process *process);
