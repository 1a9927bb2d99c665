/*
 * Whether the page that a process updates most is shared memory. Only then does an address mean the
 * same word in two processes.
 */
#pragma once

#include <sys/types.h>

#include "model/profile.h"

/* Starts as zeroes. */
struct shared_page {
	uint64_t number; /* of the page that leads a running vote */
	int votes, lookups;
	bool is_known;
	uint64_t file, offset; /* as in struct profile_store */
};

/* Counts the store, and moves it to its place in the shared memory if that is known. */
void shared_page_place(struct shared_page *page, pid_t pid, struct profile_store *store);
