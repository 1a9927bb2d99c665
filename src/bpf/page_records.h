/* What the hooks on page allocation count. User space takes the counts out about ten times a
 * second. */
#pragma once

#include "bpf/file_records.h"

enum page_kind {
	PAGES_ANONYMOUS,
	PAGES_SHARED, /* of shared memory, and of files on tmpfs that were filled through a mapping
		       */
	PAGES_TMPFS,
	PAGES_UNTRACKED, /* of either, when the table of inodes was full: their release goes unseen
			  */
	PAGE_KINDS,
};

/*
 * A fork group is the processes that descend from one exec. Only they can share anonymous pages.
 * Without a process this stands for the whole group.
 */
struct page_owner {
	__u64 process, group;
	__u64 recording;
};

/* In pages, since the last reading. A rise or a fall is the farthest that the net change went. */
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

/* Of a whole recording since its start, so that a reading can lose nothing. */
struct page_totals {
	__s64 net[PAGE_KINDS];
	/* Each reading begins an epoch, and reads the one before. */
	struct page_highs {
		__u64 epoch;
		__s64 sums[PAGE_SUMS];
	} highs[2];
};

/* The time is that of the reading. One for the whole recording, with no group, comes last. */
struct pages_record {
	struct file_record base;
	__u64 group;
	__u64 skipped_runs; /* of the hooks, for any process of the node; in the last record */
	__u64 buffer_bytes; /* likewise: all that is behind the recording's descriptors */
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
