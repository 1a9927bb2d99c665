/*
 * Keeps the recorder within its limits while the job runs. Two memory limits apply. The recorder's
 * own limit is divided among its caches and tables, which shrink when it is exceeded. When the
 * job's cgroup is about to reach its limit, they shrink too, and then the recorder exits. Each run
 * also refills the limit on CPU time.
 */
#pragma once

#include "capture/job/job.h"
#include "capture/memory_limit.h"
#include "capture/source.h"

struct limiter {
	struct memory_limit memory_limit;
	struct job *job;
	struct record_source *source;
	const char *tmpfs_profile; /* the profile's path if that is on tmpfs, else NULL */
	int64_t next_run_ns, shrunk_until_ns;
	int64_t retry_commit_ns;	       /* 0 unless the last commit was blocked or failed */
	int64_t min_allowed_bytes, peak_bytes; /* while the job ran */
	size_t commit_at_bytes;		       /* the size of SQLite's cache that forces a commit */
	bool cgroup_was_full;
	bool may_exit_early; /* another process would finish the profile */
};

/*
 * Call it after memory_limit_init. From then on limiter_run is also called between records, so that
 * a long backlog cannot delay it. All arguments must outlive the limiter.
 */
void limiter_start(struct limiter *limiter, struct job *job, struct record_source *source,
		   const char *profile);
/* Does nothing if it has only just run. It may save the job and commit, or end the process. */
void limiter_run(struct limiter *limiter);
/* Whether the cgroup may fill so soon that the limiter should run at short intervals. */
bool limiter_is_memory_tight(const struct limiter *limiter);
/* What the recorder could take on top of what it uses. */
int64_t limiter_spare_bytes(const struct limiter *limiter);
/* Starts to name the locations that are left, with the memory that is spare now. */
void limiter_start_last_names(struct limiter *limiter);
/* Waits for those names, and stores their cost. */
void limiter_finish_names(struct limiter *limiter);
/* Stores what the recorder has used, and what it has skipped. */
void limiter_save(const struct limiter *limiter);
