/*
 * Polling /proc misses what a process does between the last poll and its exit. Its parent inherits
 * its count of page faults, which bounds the memory that it can have allocated in that time.
 */
#pragma once

#include "host/process.h"

struct fault_counts {
	uint64_t own, of_children;
};

struct unseen_faults {
	uint64_t reaped;   /* in this poll */
	uint64_t expected; /* seen in processes that have ended, and not yet in their parents */
	uint64_t accounted;
	uint64_t max_bytes;	 /* the most that the faults of one poll can have brought in */
	uint64_t huge_faults[2]; /* of the node, at the last two polls */
	bool has_polled;
};

/*
 * The caller keeps `last` for each process. Faults from before a baseline poll are not the job's.
 */
void unseen_faults_poll(struct unseen_faults *faults, pid_t pid, struct fault_counts *last,
			bool is_baseline);
void unseen_faults_note_end(struct unseen_faults *faults, const struct fault_counts *last);
void unseen_faults_end_poll(struct unseen_faults *faults);
