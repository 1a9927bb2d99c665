/* Of many runs that name one profile, on any nodes, one records. */
#pragma once

#include "base/user.h"

/* All zeroes holds nothing. */
struct output_lock {
	const char *path;
	const struct user *owner;
	int file; /* empty, and locked until the profile takes its place */
	bool is_made;
};

/* Whether this run is the one. An empty file that nobody holds is what a killed one left. */
bool output_lock_acquire(struct output_lock *lock, const char *path, const struct user *owner);
/* If no profile came of it, leaves the name to the next run. */
void output_lock_release(struct output_lock *lock);
