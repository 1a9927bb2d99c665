/*
 * The inodes and dentries of a job's files on tmpfs, which the kernel cannot evict. statfs shows
 * how many the file system has gained, and the job's calls on it bound how many of those are the
 * job's.
 */
#pragma once

#include "base/array.h"
#include "bpf/file_records.h"
#include "capture/memory/footprint.h"

struct tmpfs_mount {
	uint32_t device;
	char *path; /* NULL until it is found */
	pid_t user; /* the last to make a call on it */
	int64_t calls, inodes_before, next_search_ns;
	struct byte_range inodes;
};

struct tmpfs_inodes {
	bool sees_calls;
	ARRAY(struct tmpfs_mount) mounts;
};

/* Before the job starts. */
void tmpfs_inodes_init(struct tmpfs_inodes *tmpfs);
void tmpfs_inodes_free(struct tmpfs_inodes *tmpfs);
void tmpfs_inodes_note(struct tmpfs_inodes *tmpfs, const struct path_record *record);
/* If system calls are not recorded, all of the inodes may be another job's. */
struct byte_range tmpfs_inodes_bytes(struct tmpfs_inodes *tmpfs, const struct footprint *footprint);
