/* Keeps the recorder within its memory budget, by dividing that among the parts that can grow. */
#pragma once

#include "capture/job/job.h"
#include "capture/memory_budget.h"
#include "capture/source.h"

struct upkeep {
	struct memory_budget budget;
	struct job *job;
	struct source *source;
	const char *profile_in_memory; /* its path, where it lies on tmpfs */
	int64_t next_ns, squeezed_until_ns, next_commit_ns;
	int64_t least_allowed_bytes, peak_bytes; /* while the job ran */
	size_t cache_bytes;
	bool was_exhausted;
	bool may_leave; /* another process would finish the profile */
};

/* After memory_budget_init. From here on the job calls it between records. All must outlive it. */
void upkeep_start(struct upkeep *upkeep, struct job *job, struct source *source,
		  const char *profile);
/* Does nothing if it has only just run. It may save the job and commit, or end the process. */
void upkeep_run(struct upkeep *upkeep);
/* Whether memory may run out so soon that it should run at short intervals. */
bool upkeep_is_urgent(const struct upkeep *upkeep);
/* Stores what the recorder has used, and what it has skipped. */
void upkeep_save(const struct upkeep *upkeep);
