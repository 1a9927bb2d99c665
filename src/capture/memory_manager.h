/* Keeps the recorder within its memory limit, by dividing that among the parts that can grow. */
#pragma once

#include "capture/job/job.h"
#include "capture/memory_limit.h"
#include "capture/source.h"

struct memory_manager {
	struct memory_limit memory_limit;
	struct job *job;
	struct record_source *source;
	const char *profile_in_memory; /* its path, where it lies on tmpfs */
	int64_t next_ns, shrunk_until_ns, next_commit_ns;
	int64_t min_allowed_bytes, peak_bytes; /* while the job ran */
	size_t cache_bytes;
	bool was_exhausted;
	bool may_exit_early; /* another process would finish the profile */
};

/*
 * Call it after memory_limit_init. The job then runs the manager between records. All arguments
 * must outlive it.
 */
void memory_manager_start(struct memory_manager *manager, struct job *job,
			  struct record_source *source, const char *profile);
/* Does nothing if it has only just run. It may save the job and commit, or end the process. */
void memory_manager_run(struct memory_manager *manager);
/* Whether memory may run out so soon that it should run at short intervals. */
bool memory_manager_is_urgent(const struct memory_manager *manager);
/* Stores what the recorder has used, and what it has skipped. */
void memory_manager_save(const struct memory_manager *manager);
