/* The records of file access. They are many, so they carry none of a thread's totals. */
#pragma once

#include "base/usage.h"
#include "bpf/records.h"

#define PERCPU_RING_BYTES (2 << 20)

/* Any record may be read as one of these. Its time orders it among the records of other rings. */
struct __attribute__((may_alias)) file_record {
	__u32 type, size;
	__u64 time_ns;
	struct task_identity who;
	__u32 cpu; /* that sent it */
};

/* Each part is a list of NUL-terminated names. The three walks run from the innermost outwards. */
enum path_part {
	SEGMENT_GIVEN,	/* the path that the call was given, relative to the walks */
	SEGMENT_INSIDE, /* up to the mount point */
	SEGMENT_POINT,	/* from there to the process's root */
	SEGMENT_ROOT,	/* from there to the file system's own root */
	SEGMENT_TYPE,	/* of the file system, and any subtype */
	SEGMENT_COUNT,
};

struct path_location {
	__u64 top_mount, top_inode; /* where the walk towards the root ended */
	__u32 mount, root_mount, device;
	__u16 starts[SEGMENT_COUNT + 1]; /* in the record's text */
	__u8 is_outside;		 /* of the process's root */
	__u8 is_cut;			 /* too long, so the outer names are missing */
};

#define PATH_TEXT_BYTES 16384

/* Names a newly opened file, or reports a call that took a path or that failed. */
struct path_record {
	struct file_record base;
	__u32 open_file; /* counts from 1 in each thread */
	__u32 operation, error;
	__u32 generation;
	__u32 description;  /* the same for descriptors that come from one open */
	__u32 sampled_call; /* the number in the stacks that were taken during the call, or 0 */
	__u64 inode;
	__u64 spent_ns, duration_ns;
	__u8 is_directory, is_unlinked, is_descriptor;
	__u8 place_count; /* a rename has the new path second; a failed close has its open file */
	__u8 is_exchange; /* the rename swapped the two */
	__u8 makes_fifo;
	__u8 shares_entry; /* a mapped file that joins others in the table of open files */
	struct path_location places[2];
	char text[PATH_TEXT_BYTES];
};

#define CALLS_PER_RECORD 64

struct traced_call {
	__u64 end_ns, duration_ns;
	__s64 offset;
	__u32 bytes, operation;
};

#define MAPPED_FILES 8

struct mapped_file {
	__u64 open_file; /* as in a path record, or 0 in an unused place */
	__u64 size;
	__u64 minor_faults, major_faults, writable_faults, fault_ns;
	struct span time;
};

/*
 * Page faults need few figures, and every process has several mapped files. So these share an entry
 * in the table of open files, and a record.
 */
struct mapped_files {
	__u64 keys[MAPPED_FILES]; /* the used places come first */
	struct mapped_file files[MAPPED_FILES];
};

_Static_assert(sizeof(struct mapped_files) <= __builtin_offsetof(struct usage, time),
	       "a sweep finds the latest time of either kind of entry in usage.time");

/*
 * The totals of an open file so far. With --trace, also the calls that no earlier record carried.
 */
struct usage_record {
	struct file_record base;
	__u32 open_file; /* 0 once it has ended */
	__u16 is_last;
	__u16 has_mapped_files; /* `open_file` is then the first of them */
	__u64 traced_calls; /* so far; the record's size shows how many of the latest it carries */
	union {
		struct usage usage;
		struct mapped_files mapped;
	};
	/* Differs in a copy that was read while the entry was being reused. */
	__u64 open_file_again;
	struct traced_call calls[CALLS_PER_RECORD];
};

/* The kinds of call on an open file that may come too quickly for each to read the clock. */
#define CLOCKED_SEEKS DIRECTIONS
#define CLOCKED_KINDS (DIRECTIONS + 1)

/* An entry in the table of open files. Without --trace it ends before the calls. */
struct open_file {
	__u64 file, inode;
	__u32 generation;
	__u16 block_bits, is_traced;
	__u64 owner;
	__u64 next_slot; /* the thread's next entry, plus 1 */
	__u64 last_offset, last_bytes, last_step;
	__u32 clocked_ticks[CLOCKED_KINDS];
	__u16 last_size_class, has_sought;
	struct usage_record record;
};

#define UNTRACED_OPEN_FILE_BYTES __builtin_offsetof(struct open_file, record.calls)
#define USAGE_RECORD_BYTES(count)                                                                  \
	(__builtin_offsetof(struct usage_record, calls) + (count) * sizeof(struct traced_call))
