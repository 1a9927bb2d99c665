#include "deploy/changes/lookups.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "deploy/scan/paths.h"

/* A folder such as /tmp belongs to everyone, and changes all the time. */
static bool has_changed_entries(const struct run_comparison *with, const char *folder,
				struct stat *status)
{
	return !paths_is_system_state(folder) && !stat(folder, status) &&
	       S_ISDIR(status->st_mode) && !(status->st_mode & S_ISVTX) &&
	       tree_changed_s(status) > with->since_s;
}

/* A path that exists only on a compute node is absent here too, but its parent has not changed. */
static bool was_removed(const struct run_comparison *with, const char *path)
{
	AUTO_FREE char *folder = alloc_string(path);
	struct stat status;

	for (char *end; (end = strrchr(folder, '/')) && end > folder;) {
		*end = '\0';
		if (file_is_folder(folder))
			return has_changed_entries(with, folder, &status);
	}
	return false;
}

static char *compare_found_file(const struct run_comparison *with, const char *path,
				bool was_handled)
{
	struct stat status;

	if (file_accesses_made(&with->accesses, path))
		return NULL;
	if (stat(path, &status))
		return errno == ENOENT && was_removed(with, path)
			       ? alloc_printf("%s, which it found, is gone", path)
			       : NULL;
	if (!S_ISREG(status.st_mode) || tree_changed_s(&status) <= with->since_s ||
	    (was_handled && changed_during_a_run(with, &status)))
		return NULL;

	AUTO_FREE char *real = realpath(path, NULL);

	if (!real || json_object_get(with->accesses.files, real) ||
	    comparison_is_dependency(with, real) ||
	    file_is_same(path, job_path(with->workload->job)) ||
	    file_is_same(path, with->workload->site_path ?: ""))
		return NULL;
	return alloc_printf("%s, which it checked, has changed", path);
}

static char *compare_found(const struct run_comparison *with)
{
	char *change = NULL;
	struct stat status;
	const char *path;
	json_t *row;

	json_object_foreach (with->accesses.found, path, row)
		change = change ?: compare_found_file(with, path, json_is_true(row));
	json_object_foreach (with->accesses.missed, path, row)
		if (!change && !stat(path, &status) && comparison_is_new_data(with, path, &status))
			change = alloc_printf("%s, which it did not find, now exists", path);
	return change;
}

static char *find_new_file(const struct run_comparison *with, const char *folder)
{
	DIR *entries = opendir(folder);
	char *change = NULL;

	for (const struct dirent *entry; entries && !change && (entry = readdir(entries));) {
		AUTO_FREE char *path = alloc_printf("%s/%s", folder, entry->d_name);
		struct stat status;

		if (!json_object_get(with->accesses.files, path) &&
		    file_accesses_reads_its_kind(&with->accesses, path) && !stat(path, &status) &&
		    comparison_is_new_data(with, path, &status))
			change = alloc_printf("%s is new in a folder that it read", path);
	}
	if (entries)
		closedir(entries);
	return change;
}

/* Users add notes and plots to the working folder, and Python always lists it, so only a
 * removed name counts there. */
static char *compare_names(const struct run_comparison *with, const char *folder)
{
	const struct surroundings *now = &with->workload->surroundings;
	const text_list *then = &with->run->record.digests.entries;
	struct stat status;

	if (!has_changed_entries(with, folder, &status))
		return NULL;
	if (!then->items || !now->entries.items || strcmp(folder, now->folder ?: "") != 0)
		return changed_by_hand(with, &status)
			       ? alloc_printf("files were added to or removed from %s", folder)
			       : NULL;
	array_each (name, then) {
		AUTO_FREE char *path = alloc_printf("%s/%s", folder, *name);

		if (!text_list_has(&now->entries, *name) &&
		    !file_accesses_made(&with->accesses, path))
			return alloc_printf("%s is gone from its folder", *name);
	}
	return NULL;
}

static char *compare_listed(const struct run_comparison *with)
{
	char *change = NULL;
	const char *folder;
	json_t *row;

	json_object_foreach (with->accesses.listed, folder, row)
		change = change ?: find_new_file(with, folder) ?: compare_names(with, folder);
	json_object_foreach (with->workload->surroundings.folders, folder, row)
		if (!change && with->lacks_accesses && json_is_true(row))
			change = compare_names(with, folder);
	return change;
}

static char *find_new_link(const struct run_comparison *with, const char *folder)
{
	struct stat status;
	DIR *entries = has_changed_entries(with, folder, &status) ? opendir(folder) : NULL;
	char *change = NULL;

	for (const struct dirent *entry; entries && !change && (entry = readdir(entries));)
		if ((entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) &&
		    *entry->d_name != '.' &&
		    !fstatat(dirfd(entries), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
		    S_ISLNK(status.st_mode) && changed_by_hand(with, &status))
			change = alloc_printf("the link %s in %s has changed", entry->d_name,
					      folder);
	if (entries)
		closedir(entries);
	return change;
}

static char *compare_links(const struct run_comparison *with)
{
	AUTO_JSON json_t *folders = json_object();
	char *change = NULL;
	const char *path;
	json_t *row;

	json_object_update(folders, with->workload->surroundings.folders);
	json_object_foreach (with->accesses.found, path, row)
		surroundings_add_parents(folders, path);
	json_object_foreach (folders, path, row)
		change = change ?: find_new_link(with, path);
	return change;
}

char *lookups_find_change(const struct run_comparison *with)
{
	return compare_found(with) ?: compare_listed(with) ?: compare_links(with);
}
