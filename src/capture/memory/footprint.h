/*
 * The memory that a job holds, with each page counted once. Three signals go into it:
 * - The probes count the pages that each fork group allocates and frees. That is prompt, but drifts
 *   when the kernel moves or frees pages on the job's behalf.
 * - Resident sizes bound a group from both sides. Without the count, they and page faults move a
 *   range within which the truth lies.
 * - A reading of smaps_rollup, in smaps.c, narrows the range and takes the drift out.
 * All amounts are bytes, and all times are on the monotonic clock.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/map.h"
#include "bpf/page_records.h"

struct byte_range {
	int64_t least, most;
};

/* The most that one fork group has held. */
struct group_peak {
	int64_t process; /* the profile's id of its first process; 0 if it is not followed */
	struct byte_range bytes;
	bool has_changed; /* the caller resets it */
};

struct fork_group {
	uint64_t key;
	size_t members;
	bool is_runtime;
	struct byte_range counted;
	struct byte_range held; /* that, within what the resident sizes allow */
	int64_t uncertainty;	/* how far it may have drifted since it was last read */
	int64_t moved_ns;
	int64_t error;	/* that the last reading found, and no other has confirmed */
	int64_t excess; /* of the count over the resident sizes, at the last refresh */
	/* Since the last refresh. */
	bool has_moved;
	struct byte_range resident;
	int64_t oldest_ns, newest_ns; /* of its processes' sizes */
	/* Made by its processes, and the most that one of them has. */
	int64_t new_mappings, max_mappings;
	struct group_peak peak;
	/* Sums and maxima over its processes, while the peak is worked out. */
	struct group_changes {
		int64_t rises, falls, widest;
		struct byte_range shared;
	} changes;
	/* An smaps reading that waits for the page counts of the same moment. */
	struct {
		int64_t bytes, slack, end_ns; /* there is none if that is 0 */
	} reading;
};

struct footprint_process {
	uint64_t key;
	pid_t pid, parent_pid;
	struct fork_group *group;
	int64_t seen_ns, ended_ns;
	bool is_unmapping; /* so it holds less than was last seen */
	size_t max_threads, max_cpus;
	int64_t anonymous, shared, huge, page_tables;
	int64_t mappings, inherited_mappings; /* their number */
	int64_t max_anonymous, max_shared, max_file, kernel_peak;
	int64_t net, rise, fall;  /* since the last refresh */
	int64_t taken, max_taken; /* by itself, and not inherited */
};

struct footprint {
	bool counts_pages;   /* the probes do */
	bool has_found;	     /* a process that had memory before it was watched */
	bool has_moved;	     /* since smaps_rollup was last read */
	bool is_reading_new; /* it was taken at the last tick */
	long page_bytes, online_cpus;
	size_t threads;
	struct map processes, groups;
	ARRAY(struct pages_record) arrived;
	ARRAY(struct group_peak) ended_peaks; /* the caller takes them */
	int64_t pages[PAGE_KINDS];
	struct byte_range mapped_shared, huge;
	int64_t buffers;	  /* and all else that the kernel keeps behind descriptors */
	struct byte_range inodes; /* on tmpfs; the caller keeps it up to date */

	/* As of the last refresh. The total adds tmpfs, and the kernel's memory for the job. */
	struct byte_range held, total;
	int64_t of_runtimes;
	/* Pages that the hooks missed lately, and how far that can have put the count off. */
	double missed;
	int64_t counted_ns, max_too_high, max_too_low;
	int64_t max_at_last_tick, next_check_ns;
	/* The maxima so far. The first is reset by footprint_take_peak. */
	int64_t recent_peak, peak, total_peak, total_bound, tmpfs_peak, runtime_peak, max_file;
	int64_t coinciding_peak; /* the peak if all processes had peaked at once */
	int64_t lingering;	 /* of those that have just ended */
};

enum descent {
	DESCENT_EXEC,
	DESCENT_FORK,
	/*
	 * These two had memory before they were seen. The second is a fork that has not called
	 * exec.
	 */
	DESCENT_FOUND,
	DESCENT_FOUND_FORK,
};

void footprint_init(struct footprint *footprint);
void footprint_free(struct footprint *footprint);
void footprint_add(struct footprint *footprint, const struct record *record, enum descent descent,
		   bool is_runtime);
/* If the process began a fork group, keeps that group's peak under the id. */
void footprint_follow_group(struct footprint *footprint, uint64_t key, int64_t id);
/* `faults` are the thread's since its last record. Returns the most that the process has mapped. */
int64_t footprint_update(struct footprint *footprint, const struct record *record, size_t threads,
			 uint64_t faults);
void footprint_end(struct footprint *footprint, uint64_t key, int64_t time_ns);
/* Refreshes the totals once it has all records of a reading. */
void footprint_count(struct footprint *footprint, const struct pages_record *record);
/* Brings the totals up to date, unless that is left to footprint_count. */
void footprint_refresh(struct footprint *footprint);
/* Works the totals out again, after a reading has changed a range. */
void footprint_sum_up(struct footprint *footprint);
/* The most that the application has held since the last call. */
int64_t footprint_take_peak(struct footprint *footprint);
/* Narrows the range to a reading that may be off by `slack`. */
void range_narrow(struct byte_range *range, int64_t bytes, int64_t slack);
