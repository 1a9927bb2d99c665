/*
 * The probes see only the path that a call was given. Symbolic links among its directories are
 * resolved here afterwards, so that the call is counted on the file and mount that it reached.
 */
#pragma once

#include <sys/types.h>

#include "base/map.h"
#include "bpf/file_records.h"
#include "capture/files/tree.h"

#define RECENT_DIRECTORIES 64

/* Where the part of a path before its last name has led. */
struct recent_directory {
	uint64_t hash, era;
	uint32_t node;
};

/* A zeroed one is empty. */
struct symlinks {
	struct map known; /* by the hash of their path */
	struct recent_directory recent[RECENT_DIRECTORIES];
	uint64_t era; /* ends when a known name is dropped, or anything is renamed */
};

struct lookup {
	struct path_tree *tree;
	uint32_t root;
	const struct path_record *record;
	const struct path_location *place;
	pid_t other_pid; /* another process that had this root, in case the caller is gone; or 0 */
};

/* `from` has no symbolic link in its own path. The last name is not followed. */
uint32_t symlinks_follow(struct symlinks *symlinks, const struct lookup *lookup, uint32_t from,
			 const char *path);
void symlinks_free(struct symlinks *symlinks);
