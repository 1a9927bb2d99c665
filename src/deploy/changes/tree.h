/* The regular files under a path, and a digest of them that is cheap however large they are. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* A tree with more entries is not compared at all. */
#define TREE_MOST_ENTRIES 100000

struct tree {
	const char *path;
	bool is_pattern;      /* as in data/part-?.csv */
	bool is_root_fs;      /* its symbolic links mean something only inside a container */
	const char *left_out; /* a file in it that does not count, or NULL */
};

enum tree_state {
	TREE_ABSENT,
	TREE_SEEN,
	TREE_TOO_LARGE,
};

/* `name` is the path within the tree. */
typedef void tree_visitor(const char *path, const char *name, const struct stat *status,
			  void *context);

/* In the order of their names. Folders named whorl-runs and .git are skipped. */
enum tree_state tree_walk(const struct tree *tree, tree_visitor *visit, void *context);
/* Small files count by their content, and the others by their size and their times. */
enum tree_state tree_digest(const struct tree *tree, uint64_t *digest);
/* In seconds since 1970. No program can set the ctime back. */
double tree_changed_s(const struct stat *status);
