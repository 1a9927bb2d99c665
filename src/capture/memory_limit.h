/* The recorder's memory limit: how much it uses, and how much it may use in its cgroup. */
#pragma once

#include "base/error.h"
#include "host/cgroup_memory.h"

struct memory_limit {
	int64_t max_bytes;     /* the setting */
	int64_t allowed_bytes; /* now */
	int64_t used_bytes;
	char *cgroup;
	struct memory_headroom headroom;
	double growth_per_ns; /* how fast the headroom shrank between the last two polls */
	int64_t found_ns, polled_ns;
};

/* Reads WHORL_MEMORY. After a failure it has the default limit. Free it whatever the outcome. */
bool memory_limit_init(struct memory_limit *limit, struct error *error);
/* Measures the heap itself. The caller passes the memory in the kernel, and the rest that is
 * outside it. */
void memory_limit_update(struct memory_limit *limit, int64_t kernel_bytes, int64_t file_bytes);
/* The memory to size the probes for, or 0 if loading them would not fit. */
size_t memory_limit_for_probes(const struct memory_limit *limit);
/* Whether the cgroup may reach its limit within that time. */
bool memory_limit_may_run_out(const struct memory_limit *limit, int64_t within_ns);
/* Whether the recorder must exit now, to spare the job an OOM kill. */
bool memory_limit_is_exhausted(const struct memory_limit *limit);
/* Makes this process, and any that it starts, the first choice of the OOM killer. */
void memory_limit_raise_oom_score(void);
/* Makes the caller a less likely victim than a job's smallest process, such as one that fills
 * tmpfs. */
void memory_limit_drop_code_pages(void);
/* The time within which even the fastest growth would not use up the memory. */
int64_t memory_limit_safe_ns(const struct memory_limit *limit);
void memory_limit_free(struct memory_limit *limit);
