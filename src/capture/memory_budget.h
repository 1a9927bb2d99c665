/* How much memory the recorder has, and how much it may have where it runs. */
#pragma once

#include "base/error.h"
#include "host/memory_limits.h"

struct memory_budget {
	int64_t most_bytes;    /* the setting */
	int64_t allowed_bytes; /* now */
	int64_t used_bytes;
	char *cgroup;
	struct memory_room room;
	double filling_per_ns; /* how fast the room went between the last two looks at it */
	int64_t found_ns, looked_ns;
};

/* Reads WHORL_MEMORY, and after a failure has the default. Free it whatever the outcome. */
bool memory_budget_init(struct memory_budget *budget, struct error *error);
/* It measures the heap itself, and is told of what lies in the kernel and on tmpfs. */
void memory_budget_update(struct memory_budget *budget, int64_t kernel_bytes, int64_t file_bytes);
/* The budget to size them for, or 0 if loading them would not fit. */
size_t memory_budget_for_probes(const struct memory_budget *budget);
/* Whether the cgroup may reach its limit within that time. */
bool memory_budget_may_run_out(const struct memory_budget *budget, int64_t within_ns);
/* Whether the recorder must go now, so that the kernel need not kill. */
bool memory_budget_is_exhausted(const struct memory_budget *budget);
/* Makes this process, and any that it starts, the first choice of the OOM killer. */
void memory_budget_volunteer(void);
/* Makes the caller a less likely victim than a job's smallest process, such as one that fills
 * tmpfs. */
void memory_budget_shrink(void);
void memory_budget_free(struct memory_budget *budget);
