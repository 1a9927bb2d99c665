#include "store/folder.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/text_index.h"
#include "capture/delivery.h"
#include "store/layout.h"

static bool is_record_of_deploy(const FTSENT *entry)
{
	if (strcmp(entry->fts_name, RUN_RECORD) != 0)
		return false;

	AUTO_FREE char *script = alloc_printf(
		"%.*s" RUN_SCRIPT, entry->fts_pathlen - entry->fts_namelen, entry->fts_path);

	return !access(script, F_OK);
}

static bool is_named_like_a_run(const FTSENT *entry)
{
	const char *dot = strrchr(entry->fts_name, '.');

	return dot && (!strcasecmp(dot, ".whorl") || !strcasecmp(dot, ".json")) &&
	       !is_record_of_deploy(entry);
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strverscmp((*a)->fts_name, (*b)->fts_name);
}

struct spool_search {
	const char *folder;
	text_list *paths;
};

/* A spooled profile inside the folder is left for the walk to find. */
static void add_spooled(const char *spooled, void *context)
{
	const struct spool_search *search = context;
	AUTO_FREE char *real = realpath(spooled, NULL), *folder = realpath(search->folder, NULL);

	if (real && folder && !text_path_is_within(real, folder))
		array_push(search->paths, {TAKE(real)});
}

void folder_find_spooled(const char *folder, text_list *paths)
{
	delivery_find(folder, add_spooled, &(struct spool_search){folder, paths});
}

static bool is_anothers(const FTSENT *entry)
{
	return entry->fts_info != FTS_NS && entry->fts_statp->st_uid != geteuid();
}

/* An access control list shows in the group's bits, so the mode alone settles most files. */
static bool is_private(const FTSENT *entry)
{
	return geteuid() && is_anothers(entry) &&
	       (!(entry->fts_statp->st_mode & (S_IRGRP | S_IROTH)) ||
		access(entry->fts_path, R_OK));
}

static bool is_in_shared_folder(const FTSENT *entry)
{
	while ((entry = entry->fts_parent)->fts_level >= FTS_ROOTLEVEL)
		if (layout_is_shared(entry->fts_statp))
			return true;
	return false;
}

struct unreadable {
	size_t count;
	struct error first;
};

static void take_entry(FTS *walk, FTSENT *entry, text_list *paths, struct unreadable *unreadable)
{
	int kind = entry->fts_info;

	if (*entry->fts_name == '.' || (kind == FTS_D && is_private(entry))) {
		fts_set(walk, entry, FTS_SKIP);
	} else if (kind == FTS_DNR || kind == FTS_NS || kind == FTS_ERR) {
		if (entry->fts_errno != ENOENT && !unreadable->count++)
			error_set(&unreadable->first, "'%s': %s", entry->fts_path,
				  strerror(entry->fts_errno));
	} else if (kind == FTS_SL) {
		if (!is_anothers(entry) || !is_in_shared_folder(entry))
			fts_set(walk, entry, FTS_FOLLOW);
	} else if ((kind == FTS_SLNONE || kind == FTS_F) && is_named_like_a_run(entry) &&
		   !is_private(entry)) {
		array_push(paths, {alloc_string(entry->fts_path)});
	}
}

bool folder_find_runs(const char *operand, text_list *paths, struct error *error)
{
	if (file_is_folder(operand))
		folder_find_spooled(operand, paths);

	FTS *walk = fts_open((char *[]){(char *)operand, NULL},
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_names);
	int failure = walk ? 0 : errno;
	struct unreadable unreadable = {0};

	for (FTSENT *entry; walk && (entry = fts_read(walk));) {
		if (entry->fts_level)
			take_entry(walk, entry, paths, &unreadable);
		else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS ||
			 entry->fts_info == FTS_ERR)
			failure = entry->fts_errno;
		else if (!S_ISDIR(entry->fts_statp->st_mode))
			array_push(paths, {alloc_string(entry->fts_path)});
	}
	if (walk)
		fts_close(walk);
	if (unreadable.count == 1)
		log_warning("skipping %s", unreadable.first.cause);
	else if (unreadable.count)
		log_warning("skipping %zu paths that cannot be read, such as %s", unreadable.count,
			    unreadable.first.cause);
	if (!failure)
		return true;
	errno = failure;
	error_system(error, "cannot read '%s'", operand);
	return error_remedy(error, "Name a profile, a fingerprint, or a folder of them.");
}

void paths_drop_duplicates(text_list *paths)
{
	AUTO_TEXT_INDEX struct text_index seen = {0};
	size_t kept = 0;

	array_each (path, paths) {
		if (text_index_add(&seen, *path) == kept)
			paths->items[kept++] = *path;
		else
			free(*path);
	}
	paths->count = kept;
}
