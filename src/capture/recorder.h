/* The unprivileged half of capture: takes one job's records and keeps its profile up to date. */
#pragma once

#include <sys/resource.h>

#include "capture/collectors/collector.h"
#include "capture/delivery.h"
#include "capture/limiter.h"
#include "capture/metering.h"
#include "capture/node_facts.h"
#include "capture/proc_source.h"

/*
 * The recorder stops when it has used this share of a hard limit on CPU time. The rest is for the
 * last save, and for waiting until the job ends.
 */
#define RECORDER_CPU_LIMIT_SHARE 0.5

struct recorder_options {
	const char *output;	   /* as -o gave it, or NULL */
	const char *name;	   /* of the job, in place of the scheduler's; may be NULL */
	struct delivery *delivery; /* open by the time that the recorder is */
	enum level level;
	const struct user *user;
	const struct libraries *libraries;
	bool has_own_process; /* which starts no job, and has the job's CPUs */
};

struct recorder {
	const struct recorder_options *options;
	const char *label; /* names the profile outside a batch job */
	struct profile_writer *writer;
	struct record_source source;
	bool uses_proc;
	struct proc_source proc;
	struct job job;
	struct batch_job batch;
	struct node_facts node;
	struct collectors collectors;
	struct metering metering;
	struct limiter limiter;
	int64_t last_tick_ns, next_save_ns, swept_ns;
	int niceness; /* that whorl was started with */
	uint64_t lost_file_records;
	int64_t file_loss_ns; /* when that last grew; 0 once its effects are repaired */
	int64_t busy_ns, running_seen_ns, peak_seen_bytes;
	bool has_last_records; /* a sweep has followed the end of the last process */
	bool has_interrupt_cost, is_draining, failed;
	const char *stop_reason; /* why the recorder itself has given up, or NULL */
	struct error failure;
};

/* Does all that can fail before the job starts. Close the recorder whatever the outcome. */
bool recorder_open(struct recorder *recorder, const struct recorder_options *options,
		   const char *label, bool adopts, struct error *error);
/* Replaces recorder_open and recorder_begin for a recording that the daemon has begun. */
bool recorder_take_over(struct recorder *recorder, const struct recorder_options *options,
			int socket, struct record_sink sink, struct error *error);
/* Starts the clock. */
void recorder_begin(struct recorder *recorder, bool attached);
/* The job is, or includes, the next child or program of that process. */
void recorder_expect(struct recorder *recorder, pid_t pid, enum claim_kind kind);
/*
 * Call it once the job is certain to run. It sets the profile's destination, and stores the
 * allocation of `pid`.
 */
void recorder_publish(struct recorder *recorder, pid_t pid);
int64_t recorder_now_ns(const struct recorder *recorder);
/* Whether records still come, and are stored. */
bool recorder_is_live(const struct recorder *recorder);
/* Returns when a tick is due or the descriptor is readable, or at `until_ns`. */
void recorder_wait(struct recorder *recorder, int descriptor, int64_t until_ns);
/* `pids` is read only when /proc is the source. */
void recorder_collect(struct recorder *recorder, const pid_list *pids);
void recorder_tick(struct recorder *recorder);
/* Call it before recorder_finish. In between, records can only show that a process has ended. */
void recorder_stop_counting(struct recorder *recorder);
/*
 * Replaces recorder_stop_counting for a command that has just ended. Calls `collect` until the
 * command's last processes have ended too.
 */
void recorder_drain(struct recorder *recorder, void (*collect)(void *context), void *context);
/* `usage` may be NULL, and a `wait_status` below 0 is not known. */
void recorder_store_outcome(struct recorder *recorder, int64_t ended_ns, int wait_status,
			    const struct rusage *usage);
/* Leaves the profile in the spool. The recorder's own probes are then unloaded. */
bool recorder_finish(struct recorder *recorder, struct error *error);
void recorder_close(struct recorder *recorder);
