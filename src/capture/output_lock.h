/*
 * The lock behind --once: of many runs on any nodes that name the same profile, only one records.
 */
#pragma once

#include "base/user.h"

/* A zeroed one holds nothing. */
struct output_lock {
	const char *path;
	const struct user *owner;
	int file; /* empty, and locked until the profile takes its place */
	bool is_made;
};

/* Whether this run should record. An empty file that is not locked was left by a killed run. */
bool output_lock_acquire(struct output_lock *lock, const char *path, const struct user *owner);
/* If no profile was written, frees the name for the next run. */
void output_lock_release(struct output_lock *lock);
