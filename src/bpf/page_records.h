/* The counts of the page-allocation hooks. User space collects them about ten times a second. */
#pragma once

#include "bpf/file_records.h"

enum page_kind {
	PAGES_ANONYMOUS,
	PAGES_SHARED, /* of shared memory, and of files on tmpfs that were filled through a mapping
		       */
	PAGES_TMPFS,
	/* Of either kind, when the inode table was full, so their release is not seen. */
	PAGES_UNTRACKED,
	PAGE_KINDS,
};

/*
 * A fork group is the set of processes that descend from one exec. Only they can share anonymous
 * pages. With no process, this key stands for the whole group.
 */
struct page_owner {
	__u64 process, group;
	__u64 recording;
};

/* Changes in pages since the last reading. `rise` and `fall` are the extremes of the net change. */
struct page_changes {
	__s64 net[PAGE_KINDS];
	__s64 rise, fall; /* of anonymous and shared pages together */
	__s64 tmpfs_rise, total_rise;
	__u64 turnover;
	__u64 resident_ns; /* when `resident` was read, or 0 */
	struct resident_memory resident;
};

struct page_batch {
	__s64 net[PAGE_KINDS];
};

enum page_sum {
	SUM_IN_PEAK, /* anonymous and shared */
	SUM_TMPFS,
	SUM_ALL,
	PAGE_SUMS,
};

/* Totals for a whole recording since its start, so that no reading can lose a count. */
struct page_totals {
	__s64 net[PAGE_KINDS];
	/* Each reading begins an epoch, and reads the one before. */
	struct page_highs {
		__u64 epoch;
		__s64 sums[PAGE_SUMS];
	} highs[2];
};

/* The time is that of the reading. The last record has no group, and covers the whole recording. */
struct pages_record {
	struct file_record base;
	__u64 group;
	__u64 skipped_runs; /* of the hooks, for any process of the node; in the last record */
	/* Also in the last record: the memory behind all of the recording's descriptors. */
	__u64 buffer_bytes;
	struct page_changes changes;
};

/* The kernel memory behind one table of descriptors, less what was counted for another. */
struct buffer_count {
	__u64 recording, bytes;
};

/* An inode of shared memory or tmpfs, keyed by the address of its page cache. */
struct shmem_inode {
	__u64 owner, number;
	__s64 pages;
	__u32 recording, kind;
};
