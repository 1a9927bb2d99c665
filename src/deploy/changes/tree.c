#include "deploy/changes/tree.h"

#include <fts.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

/* Limits on the content that is read from one tree. */
#define MOST_READ_BYTES (16 << 20)
#define MOST_READ_FILES 256

struct digesting {
	uint64_t digest;
	size_t read_bytes, read_files;
};

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static enum tree_state walk_roots(const struct tree *tree, char *const roots[], tree_visitor *visit,
				  void *context)
{
	FTS *walk = alloc_checked(fts_open(roots,
					   FTS_NOCHDIR | FTS_COMFOLLOW |
						   (tree->is_root_fs ? FTS_PHYSICAL : FTS_LOGICAL),
					   compare_names));
	struct stat left_out = {0};
	size_t entries = 0, root_length = 0;

	if (tree->left_out && stat(tree->left_out, &left_out))
		left_out.st_ino = 0;
	for (FTSENT *entry; entries <= TREE_MOST_ENTRIES && (entry = fts_read(walk));) {
		const struct stat *status = entry->fts_statp;

		entries += entry->fts_info != FTS_DP;
		if (entry->fts_level == FTS_ROOTLEVEL)
			root_length = entry->fts_pathlen;
		else if (entry->fts_info == FTS_D &&
			 text_is_in(entry->fts_name, NAME_LIST("whorl-runs", ".git")))
			fts_set(walk, entry, FTS_SKIP);
		if ((entry->fts_info == FTS_F || entry->fts_info == FTS_SL) &&
		    (status->st_ino != left_out.st_ino || status->st_dev != left_out.st_dev))
			visit(entry->fts_path, entry->fts_path + root_length, status, context);
	}
	fts_close(walk);
	return entries > TREE_MOST_ENTRIES ? TREE_TOO_LARGE : TREE_SEEN;
}

enum tree_state tree_walk(const struct tree *tree, tree_visitor *visit, void *context)
{
	CLEANUP(globfree) glob_t matches = {0};

	if (!access(tree->path, F_OK))
		return walk_roots(tree, (char *[]){(char *)tree->path, NULL}, visit, context);
	if (!tree->is_pattern || glob(tree->path, 0, NULL, &matches))
		return TREE_ABSENT;
	return matches.gl_pathc > TREE_MOST_ENTRIES
		       ? TREE_TOO_LARGE
		       : walk_roots(tree, matches.gl_pathv, visit, context);
}

static uint64_t hash_time(uint64_t seed, struct timespec time)
{
	return hash_number(hash_number(seed, time.tv_sec), time.tv_nsec);
}

static void digest_file(const char *path, const char *name, const struct stat *status,
			void *context)
{
	struct digesting *so_far = context;
	bool is_small = S_ISREG(status->st_mode) && so_far->read_files < MOST_READ_FILES &&
			so_far->read_bytes + status->st_size <= MOST_READ_BYTES;
	size_t size = 0;
	AUTO_FREE char *content = is_small ? file_read(path, MOST_READ_BYTES, &size) : NULL;
	uint64_t digest =
		hash_number(hash_name(so_far->digest, name, strlen(name)), status->st_size);

	so_far->read_files += is_small;
	so_far->read_bytes += size;
	so_far->digest = content ? hash_name(digest, content, size)
				 : hash_time(hash_time(digest, status->st_mtim), status->st_ctim);
}

enum tree_state tree_digest(const struct tree *tree, uint64_t *digest)
{
	struct digesting so_far = {0};
	enum tree_state state = tree_walk(tree, digest_file, &so_far);

	*digest = so_far.digest;
	return state;
}

double tree_changed_s(const struct stat *status)
{
	return status->st_ctim.tv_sec + status->st_ctim.tv_nsec / 1e9;
}
