/*
 * A call by name tells only the text that it gave. The symbolic links among its directories are
 * looked up afterwards, so that it is counted on the file and the mount that it reached.
 */
#pragma once

#include <sys/types.h>

#include "base/map.h"
#include "bpf/file_records.h"
#include "capture/files/tree.h"

/* All zeroes is an empty one. */
struct symlinks {
	struct map known; /* by the hash of their path */
};

struct lookup {
	struct path_tree *tree;
	uint32_t root;
	const struct path_record *record;
	const struct path_location *place;
	pid_t neighbour; /* another process that had this root, in case the caller is gone; or 0 */
};

/* `from` has no symbolic link in its own path. The last name is not followed. */
uint32_t symlinks_follow(struct symlinks *symlinks, const struct lookup *lookup, uint32_t from,
			 const char *path);
void symlinks_free(struct symlinks *symlinks);
