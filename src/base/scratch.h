/*
 * An unnamed file on the node's disk, for data that need not stay in memory. When a cgroup reaches
 * its limit, the kernel can reclaim the file's pages, but not the heap's.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A zeroed one is opened at the first write. */
struct scratch {
	int file;
	bool is_open, has_failed;
};

/* Fails permanently if there is no disk, or if the job would be left with little space on it. */
bool scratch_write(struct scratch *scratch, const void *bytes, size_t size, off_t offset);
/* Reads back what was written. A failure is treated like a failed allocation. */
void scratch_read(const struct scratch *scratch, void *bytes, size_t size, off_t offset);
/* Drops data that is no longer needed, so that it is never written to the disk. */
void scratch_discard(const struct scratch *scratch, size_t size, off_t offset);
void scratch_close(struct scratch *scratch);

/* Whether the file is on a memory file system, whose pages cannot be reclaimed. */
bool scratch_is_in_memory(const char *path);
