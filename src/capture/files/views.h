/* Turns the path locations in records into nodes of the tree, and tracks what is mounted where. */
#pragma once

#include "capture/files/symlinks.h"
#include "host/mounts.h"

struct views {
	struct path_tree *tree;
	struct profile_writer *writer;
	struct map roots;
	struct map points; /* by the hash of their path */
	struct symlinks symlinks;
	struct mount_table host;
	uint32_t missing_device; /* the last device that a fresh copy of that table lacked */
};

/* Sets the tree's `notice`. */
void views_init(struct views *views, struct path_tree *tree, struct profile_writer *writer);
void views_free(struct views *views);
/* `container` tells apart roots that an old kernel gives the same numbers, one after another. */
uint32_t views_resolve(struct views *views, const struct path_record *record,
		       const struct path_location *place, int64_t container);
/* The device of the file system that holds the name. 0 if it is unknown, or holds no data. */
uint32_t views_stored_device(const struct views *views, uint32_t name);
