/* The headroom and OOM kills of a process's memory cgroups, in cgroup v1 or v2. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define NO_MEMORY_LIMIT INT64_MAX

struct memory_headroom {
	/* Under the tightest limit of the cgroup and its ancestors. Page cache counts as free. */
	int64_t free_bytes;
	/* The same for the limits at which the kernel kills, and does not swap or throttle. */
	int64_t until_kill_bytes;
	int64_t limit_bytes; /* the tightest */
	/* The length of the directory's prefix that names that limit's cgroup. */
	size_t limit_length;
	bool kills_all; /* memory.oom.group */
};

/*
 * `directory` is in the hierarchy that has the memory controller, and may be NULL. `kernel_bytes`
 * is the caller's known kernel memory, which cgroup v1 does not separate from reclaimable caches.
 */
struct memory_headroom cgroup_memory_headroom(const char *root, const char *directory,
					      int64_t kernel_bytes);
/* How many processes the OOM killer has ended under that limit; without one, in that cgroup. */
uint64_t cgroup_memory_oom_kills(const char *directory, const struct memory_headroom *headroom);
