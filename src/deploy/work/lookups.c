/* A run also depends on what it did not read: a result that let it skip some work, a file's size,
 * the names in a folder, and the links on the way to its data. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "deploy/work/comparison.h"

static bool was_changed_by_hand(const struct comparison *with, const struct stat *status)
{
	return tree_changed_s(status) > with->since_s && !changed_in_a_run(with, status);
}

/* One such as /tmp is everyone's, and changes all the time. */
static bool has_other_names(const struct comparison *with, const char *folder, struct stat *status)
{
	return !sources_is_system_path(folder) && !stat(folder, status) &&
	       S_ISDIR(status->st_mode) && !(status->st_mode & S_ISVTX) &&
	       tree_changed_s(status) > with->since_s;
}

/* What only a node has was never here, and then the nearest folder that is here is unchanged. */
static bool was_removed(const struct comparison *with, const char *path)
{
	AUTO_FREE char *folder = alloc_string(path);
	struct stat status;

	for (char *end; (end = strrchr(folder, '/')) && end > folder;) {
		*end = '\0';
		if (file_is_folder(folder))
			return has_other_names(with, folder, &status);
	}
	return false;
}

static char *compare_found_file(const struct comparison *with, const char *path, bool was_handled)
{
	struct stat status;

	if (observed_made(&with->observed, path))
		return NULL;
	if (stat(path, &status))
		return errno == ENOENT && was_removed(with, path)
			       ? alloc_printf("%s, which it found, is gone", path)
			       : NULL;
	if (!S_ISREG(status.st_mode) || tree_changed_s(&status) <= with->since_s ||
	    (was_handled && changed_in_a_run(with, &status)))
		return NULL;

	AUTO_FREE char *real = realpath(path, NULL);

	if (!real || json_object_get(with->observed.files, real) ||
	    comparison_is_named(with, real) || file_is_same(path, with->work->job->path) ||
	    file_is_same(path, with->work->site_path ?: ""))
		return NULL;
	return alloc_printf("%s, which it looked at, has changed", path);
}

static char *compare_found(const struct comparison *with)
{
	char *change = NULL;
	struct stat status;
	const char *path;
	json_t *row;

	json_object_foreach (with->observed.found, path, row)
		change = change ?: compare_found_file(with, path, json_is_true(row));
	json_object_foreach (with->observed.missed, path, row)
		if (!change && !stat(path, &status) && comparison_is_given(with, path, &status))
			change = alloc_printf("%s, which it looked for, is there now", path);
	return change;
}

static char *find_new_file(const struct comparison *with, const char *folder)
{
	DIR *entries = opendir(folder);
	char *change = NULL;

	for (const struct dirent *entry; entries && !change && (entry = readdir(entries));) {
		AUTO_FREE char *path = alloc_printf("%s/%s", folder, entry->d_name);
		struct stat status;

		if (!json_object_get(with->observed.files, path) &&
		    observed_reads_its_kind(&with->observed, path) && !stat(path, &status) &&
		    comparison_is_given(with, path, &status))
			change = alloc_printf("%s is new in a folder that it read", path);
	}
	if (entries)
		closedir(entries);
	return change;
}

/* The working folder gets notes and plots too, and Python always lists it: only a loss counts. */
static char *compare_names(const struct comparison *with, const char *folder)
{
	const struct nearby *now = &with->work->nearby;
	json_t *then = json_at(with->run->record, "content.entries"), *row;
	struct stat status;
	const char *name;

	if (!has_other_names(with, folder, &status))
		return NULL;
	if (!then || !now->entries || strcmp(folder, now->folder ?: "") != 0)
		return was_changed_by_hand(with, &status)
			       ? alloc_printf("files have come or gone in %s", folder)
			       : NULL;
	json_object_foreach (then, name, row) {
		AUTO_FREE char *path = alloc_printf("%s/%s", folder, name);

		if (!json_object_get(now->entries, name) && !observed_made(&with->observed, path))
			return alloc_printf("%s is gone from its folder", name);
	}
	return NULL;
}

static char *compare_listed(const struct comparison *with)
{
	char *change = NULL;
	const char *folder;
	json_t *row;

	json_object_foreach (with->observed.listed, folder, row)
		change = change ?: find_new_file(with, folder) ?: compare_names(with, folder);
	json_object_foreach (with->work->nearby.folders, folder, row)
		if (!change && with->is_blind && json_is_true(row))
			change = compare_names(with, folder);
	return change;
}

static char *find_new_link(const struct comparison *with, const char *folder)
{
	struct stat status;
	DIR *entries = has_other_names(with, folder, &status) ? opendir(folder) : NULL;
	char *change = NULL;

	for (const struct dirent *entry; entries && !change && (entry = readdir(entries));)
		if ((entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) &&
		    *entry->d_name != '.' &&
		    !fstatat(dirfd(entries), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
		    S_ISLNK(status.st_mode) && was_changed_by_hand(with, &status))
			change = alloc_printf("the link %s in %s has changed", entry->d_name,
					      folder);
	if (entries)
		closedir(entries);
	return change;
}

static char *compare_links(const struct comparison *with)
{
	AUTO_JSON json_t *folders = json_object();
	char *change = NULL;
	const char *path;
	json_t *row;

	json_object_update(folders, with->work->nearby.folders);
	json_object_foreach (with->observed.found, path, row)
		nearby_add_parents(folders, path);
	json_object_foreach (folders, path, row)
		change = change ?: find_new_link(with, path);
	return change;
}

char *compare_lookups(const struct comparison *with)
{
	return compare_found(with) ?: compare_listed(with) ?: compare_links(with);
}
