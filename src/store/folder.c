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
	AUTO_FREE char *real = realpath(spooled, NULL);

	if (real && !text_path_is_within(real, search->folder))
		array_push(search->paths, {TAKE(real)});
}

bool folder_find_runs(const char *operand, text_list *paths, struct error *error)
{
	AUTO_FREE char *folder = file_is_folder(operand) ? realpath(operand, NULL) : NULL;

	if (folder)
		delivery_find(folder, add_spooled, &(struct spool_search){folder, paths});

	FTS *walk = fts_open((char *[]){(char *)operand, NULL}, FTS_LOGICAL | FTS_NOCHDIR,
			     compare_names);
	int failure = walk ? 0 : errno;

	for (FTSENT *entry; walk && (entry = fts_read(walk));) {
		bool is_unreadable = entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS ||
				     entry->fts_info == FTS_ERR;

		if (!entry->fts_level && is_unreadable)
			failure = entry->fts_errno;
		else if (entry->fts_level && *entry->fts_name == '.')
			fts_set(walk, entry, FTS_SKIP);
		else if (is_unreadable)
			log_warning("skipping '%s': %s", entry->fts_path,
				    strerror(entry->fts_errno));
		else if (entry->fts_level
				 ? (entry->fts_info == FTS_F || entry->fts_info == FTS_SLNONE) &&
					   is_named_like_a_run(entry)
				 : !S_ISDIR(entry->fts_statp->st_mode))
			array_push(paths, {alloc_string(entry->fts_path)});
	}
	if (walk)
		fts_close(walk);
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
