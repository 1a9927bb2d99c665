#include "deploy/changes/lookups.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "deploy/scan/paths.h"

/* Ignores a sticky folder such as /tmp, which belongs to everyone and changes all the time. */
static bool has_changed_entries(const struct run_comparison *with, const char *folder,
				struct stat *status)
{
	return !paths_is_system_state(folder) && !stat(folder, status) &&
	       S_ISDIR(status->st_mode) && !(status->st_mode & S_ISVTX) &&
	       tree_changed_s(status) > with->since_s;
}

/*
 * An absent path counts as removed only if its nearest existing parent has changed. Otherwise it
 * may exist only on the compute node.
 */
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

static char *compare_existing_file(const struct run_comparison *with, const char *path,
				   bool was_more_than_statted)
{
	struct stat status;

	if (file_accesses_changed_by_run(&with->accesses, path))
		return NULL;
	if (stat(path, &status))
		return errno == ENOENT && was_removed(with, path)
			       ? alloc_printf("%s, which it found, is gone", path)
			       : NULL;
	if (!S_ISREG(status.st_mode) || tree_changed_s(&status) <= with->since_s ||
	    (was_more_than_statted && changed_during_a_run(with, &status)))
		return NULL;

	AUTO_FREE char *real = realpath(path, NULL);

	if (!real || file_accesses_moved_data(&with->accesses, real) ||
	    comparison_is_dependency(with, real) ||
	    file_is_same(path, job_path(with->workload->job)) ||
	    file_is_same(path, with->workload->site_path ?: ""))
		return NULL;
	return alloc_printf("%s, which it checked, has changed", path);
}

static char *compare_lookups(const struct run_comparison *with)
{
	char *change = NULL;
	struct stat status;

	array_each (used, &with->accesses.paths)
		if (!change && used->existed_before)
			change = compare_existing_file(with, used->path,
						       used->was_more_than_statted);
	array_each (used, &with->accesses.paths)
		if (!change && used->was_not_found && !stat(used->path, &status) &&
		    comparison_is_new_data(with, used->path, &status))
			change = alloc_printf("%s, which it did not find, now exists", used->path);
	return change;
}

static char *find_new_file(const struct run_comparison *with, const char *folder)
{
	DIR *entries = opendir(folder);
	char *change = NULL;

	for (const struct dirent *entry; entries && !change && (entry = readdir(entries));) {
		AUTO_FREE char *path = alloc_printf("%s/%s", folder, entry->d_name);
		struct stat status;

		if (!file_accesses_moved_data(&with->accesses, path) &&
		    file_accesses_read_same_suffix(&with->accesses, path) && !stat(path, &status) &&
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
		return changed_outside_runs(with, &status)
			       ? alloc_printf("files were added to or removed from %s", folder)
			       : NULL;
	array_each (name, then) {
		AUTO_FREE char *path = alloc_printf("%s/%s", folder, *name);

		if (!text_list_has(&now->entries, *name) &&
		    !file_accesses_changed_by_run(&with->accesses, path))
			return alloc_printf("%s is gone from its folder", *name);
	}
	return NULL;
}

static char *compare_listed(const struct run_comparison *with)
{
	char *change = NULL;

	array_each (used, &with->accesses.paths)
		if (!change && used->was_listed)
			change = find_new_file(with, used->path) ?: compare_names(with, used->path);
	array_each (folder, &with->workload->surroundings.inner)
		if (!change && with->lacks_accesses)
			change = compare_names(with, *folder);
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
		    S_ISLNK(status.st_mode) && changed_outside_runs(with, &status))
			change = alloc_printf("the link %s in %s has changed", entry->d_name,
					      folder);
	if (entries)
		closedir(entries);
	return change;
}

/* Skips the folders that were searched before. */
static char *search_for_links(const struct run_comparison *with, const text_list *folders,
			      struct text_index *searched)
{
	char *change = NULL;

	array_each (folder, folders) {
		if (!change && !text_index_has(searched, *folder))
			change = find_new_link(with, *folder);
		text_index_add(searched, *folder);
	}
	return change;
}

static char *compare_links(const struct run_comparison *with)
{
	const struct surroundings *around = &with->workload->surroundings;
	AUTO_TEXT_INDEX struct text_index searched = {0};
	char *change = search_for_links(with, &around->outer, &searched)
			       ?: search_for_links(with, &around->inner, &searched);

	array_each (used, &with->accesses.paths) {
		if (change || !used->existed_before)
			continue;

		AUTO_TEXT_LIST text_list parents = paths_parents(used->path);

		change = search_for_links(with, &parents, &searched);
	}
	return change;
}

char *lookups_find_change(const struct run_comparison *with)
{
	return compare_lookups(with) ?: compare_listed(with) ?: compare_links(with);
}
