/*
 * Looks at /proc miss what a process does between the last of them and its end. Its parent inherits
 * its count of page faults, and those bound the memory that it can have taken meanwhile.
 */
#pragma once

#include "host/process.h"

struct fault_counts {
	uint64_t own, of_children;
};

struct unseen_faults {
	uint64_t reaped;   /* in this look */
	uint64_t expected; /* seen in processes that have ended, and not yet in their parents */
	uint64_t accounted;
	uint64_t max_bytes;	 /* that those of one look can have brought in */
	uint64_t huge_faults[2]; /* of the node, at the last two looks */
	bool has_polled;
};

/* `last` is the caller's to keep for each process. Its faults before then are not the job's. */
void unseen_faults_poll(struct unseen_faults *faults, pid_t pid, struct fault_counts *last,
			bool is_baseline);
void unseen_faults_note_end(struct unseen_faults *faults, const struct fault_counts *last);
void unseen_faults_end_poll(struct unseen_faults *faults);
