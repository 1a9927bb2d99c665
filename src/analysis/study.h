/* What the steps of an analysis work out and hand on. Times are in seconds. */
#pragma once

#include "analysis/budget.h"
#include "analysis/files/table.h"
#include "base/map.h"
#include "model/libraries.h"
#include "model/profile.h"

#define NO_RANK (-1)
/* Working cores below which a stretch is serial, and above which it is parallel. */
#define SERIAL_CORES 1.25
#define PARALLEL_CORES 1.6

struct stack_meaning {
	enum role role; /* whose time it is */
	int64_t object; /* where the instruction is; 0 if unknown */
	bool has_mpi, has_threading_runtime;
};

/* Nanoseconds; empty when `to` is 0. */
struct interval {
	int64_t from, to;
};

struct process_study {
	bool is_launcher;
	int rank, world_size;
	int64_t world;	/* the process that launched the rank; 0 for one outside the recording */
	int64_t forker; /* its parent, looking through its own execs */
	int depth;
	struct interval with_children, with_threads,
		with_workers; /* from the first one's start to the last one's end */
	bool has_mpi, hides_mpi;
	bool needs_sockets; /* a rank whose launcher it can reach in no other way */
};

struct thread_study {
	size_t first_time, time_count; /* its rows in the profile's times */
	double running_s, runnable_s, blocked_s;
	double sampled_running_s; /* in bins that have a sample */
	bool is_brief;
	bool is_estimated; /* samples, its own or not, stand for its running time */
	double useful_s, dependent_s;
	double mpi_running_s, mpi_blocked_s;
	double setup_s, setup_running_s, setup_queued_s; /* the whole, and two of its parts */
	bool has_mpi, is_worker, is_service;
	struct budget budget; /* what it adds to the job's */
	struct budget *lane;  /* by bin, where it adds that too; may be NULL */
};

struct lane {
	json_t *label;
	struct budget *bins;
	double start_s, end_s;
};

struct bin_study {
	struct budget budget;
	struct budget sampled; /* the part of it that comes from samples */
	double estimated_s;    /* the running time for which samples, of any bin, stand */
	double running_s;
	double working_s; /* running, and not spinning or communicating */
};

struct node_study {
	double running_s[PROFILE_MAX_BINS];
	double to_nodes_bytes, from_nodes_bytes;
};

struct study {
	const struct profile *profile;
	json_t *fingerprint;
	struct file_table files;
	bool has_probes;
	int64_t samples;
	const char *without_samples; /* why samples cannot be used, or NULL */
	/* Parts that cannot be told apart, a bit for each, and why. */
	unsigned blurred;
	const char *blur_reason;
	double active_s; /* from the application's first instruction to its last */

	/* Each is indexed by id. */
	struct stack_meaning *stacks;
	struct process_study *processes;
	struct thread_study *threads;
	struct node_study *nodes;

	double *sample_s; /* for each of the profile's times that is a sample, what it stands for */
	bool *is_left_out; /* for each that is a wait, whether it is a mere helper's */
	struct map memory_shares;
	double cache_bytes; /* of one instance of the last level */
	struct bin_study bins[PROFILE_MAX_BINS];
	ARRAY(struct lane) lanes;
	const char *lane_kind;
};

static inline const struct profile_process *process_of(const struct profile *profile,
						       int64_t thread)
{
	return &profile->processes.items[profile->threads.items[thread - 1].process - 1];
}

/* Neither a runtime's nor a launcher's. */
static inline bool is_in_budget(const struct study *study, int64_t thread)
{
	const struct profile_process *process = process_of(study->profile, thread);

	return !process->runtime && !study->processes[process->id].is_launcher;
}

static inline bool is_first_thread(const struct profile *profile,
				   const struct profile_thread *thread)
{
	return thread->tid == process_of(profile, thread->id)->pid;
}

/* The last bin ends with the recording. */
static inline double bin_start_s(const struct profile *profile, int bin)
{
	return (bin < profile->bins ? bin * profile->bin_ns : profile->wall_ns) / 1e9;
}

static inline double bin_width_s(const struct profile *profile, int bin)
{
	return bin_start_s(profile, bin + 1) - bin_start_s(profile, bin);
}

/* The steps, in order. */
void study_meanings(struct study *study, const struct libraries *libraries);
void study_family(struct study *study);
void study_worlds(struct study *study);
void study_weights(struct study *study);
void study_memory_time(struct study *study);
void study_blurs(struct study *study);
void study_lanes(struct study *study);
void study_workers(struct study *study);
json_t *describe_lanes(struct study *study);
void describe_setting(struct study *study);
void describe_job(struct study *study);
void describe_cpu(struct study *study);
void describe_bytes(struct study *study);
void describe_links(struct study *study);
void describe_files(struct study *study);
void describe_ranks(struct study *study);
void describe_timeline(struct study *study);
void describe_tmpfs(struct study *study);
void describe_peak(struct study *study);
void describe_deaths(struct study *study);
void describe_heaps(struct study *study);
void describe_memory(struct study *study);
void describe_devices(struct study *study);
/* Tells whether the job's work was inside the recording. */
bool describe_gaps(struct study *study);

/* Parts of those. */
void describe_queueing(struct study *study, double waiting_s);
void describe_nodes(struct study *study);
void describe_file_systems(struct study *study);
void describe_pipeline(struct study *study);
void describe_phases(struct study *study);

/* The part that a row's time belongs to; PART_COUNT for waiting on one's own children. */
enum part part_of_time(const struct study *study, const struct time_key *key);
struct cache {
	double bytes, instances;
};

/* All zeroes where unknown. */
struct cache last_cache(const struct profile *profile);
/* Each gives the reason, or NULL where the bytes were counted. */
const char *without_file_bytes(const struct study *study);
const char *without_socket_bytes(const struct study *study);
bool is_own_code(const struct study *study, int32_t stack);

/* Of a process's computing in one bin: on data beyond the caches, and where that cannot be told. */
struct memory_shares {
	double beyond_cache, unknown;
};

struct memory_shares memory_shares(const struct study *study, int64_t process, int bin);
/* Of the application's threads, or of all that getrusage saw where /proc was the source. */
double counter_total(const struct study *study, enum counter counter);
void set_counter(const struct study *study, const char *key, enum counter counter);

struct cpu_time {
	double user_s, system_s;
};

/* The scheduler's exact time, split by clock ticks as getrusage does. */
struct cpu_time cpu_time_of(const struct study *study, bool of_runtime);
