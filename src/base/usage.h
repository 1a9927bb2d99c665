/* Statistics of the access to one file. BPF programs include this too. Every member has 64 bits. */
#pragma once

#include <linux/types.h>

#include "base/categories.h"

#define SMALL_REQUEST_BYTES 4096

/* A request can have several of these. */
enum request_pattern {
	PATTERN_ANY,
	PATTERN_SMALL,	   /* it moved up to SMALL_REQUEST_BYTES */
	PATTERN_RANDOM,	   /* it did not continue the thread's last request on that descriptor */
	PATTERN_UNALIGNED, /* it moved a block or more, and started inside one */
	PATTERN_COUNT,
};

/* CPU time is estimated from samples. Blocked time is exact. */
struct transfer_totals {
	__u64 calls, bytes, running_ns, waiting_ns;
};

struct transfers {
	struct transfer_totals with[PATTERN_COUNT];
	__u64 sizes[SIZE_CLASS_COUNT];
	__u64 irregular_calls; /* with a different size or stride than the previous call */
	__u64 fetched_bytes;   /* read from storage during these calls, read-ahead included */
};

struct call_totals {
	__u64 calls, ns;
};

/* Empty when `to` is 0. */
struct span {
	__u64 from, to;
};

struct usage {
	/* These add up. */
	struct transfers moved[DIRECTIONS];
	struct call_totals metadata[OPERATION_COUNT - DIRECTIONS]; /* see USAGE_METADATA */
	/* Reads and writes with O_DIRECT, through AIO or io_uring, and on descriptors 0 to 2. */
	__u64 direct_calls, async_calls, stream_calls;
	__u64 synced_writes; /* with O_SYNC or O_DSYNC */
	__u64 shared_opens;  /* opens during which another process also had the file open */
	/* Those of them during which the file had been opened more than once. */
	__u64 independent_opens;
	/* Opens through an overlay on a file system that has its own cache. */
	__u64 opaque_opens;
	__u64 minor_faults, major_faults;
	__u64 writable_faults; /* those of them in a shared mapping that may be written */
	__u64 fault_ns;

	/* These widen. */
	struct span time; /* from the return of the first call to that of the last */
	struct span times[DIRECTIONS], ranges[DIRECTIONS];
	struct span size; /* from 0 to the largest size at any open */
};

#define USAGE_METADATA(usage, operation) ((usage)->metadata[(operation)-DIRECTIONS])
#define USAGE_FIGURES (sizeof(struct usage) / sizeof(__u64))
#define USAGE_SUMS (__builtin_offsetof(struct usage, time) / sizeof(__u64))
