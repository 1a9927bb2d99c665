/*
 * A file with no name on the node's disk, for what need not stay in memory. The kernel can take its
 * pages back from a cgroup that is at its limit, which it cannot do with the heap's.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* All zeroes is one that has not been needed yet. */
struct scratch {
	int file;
	bool is_open, has_failed;
};

/* Fails for good once there is no disk, or the job would be left with little room on it. */
bool scratch_write(struct scratch *scratch, const void *bytes, size_t size, off_t offset);
/* Of what was written. A failure is treated as a failed allocation. */
void scratch_read(const struct scratch *scratch, void *bytes, size_t size, off_t offset);
/* So that it never has to reach the disk. */
void scratch_discard(const struct scratch *scratch, size_t size, off_t offset);
void scratch_close(struct scratch *scratch);

/* Whether the file's pages count as memory that cannot be taken back. */
bool scratch_is_in_memory(const char *path);
