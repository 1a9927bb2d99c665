#include "deploy/changes/file_accesses.h"

#include <string.h>

#include "analysis/files/group.h"
#include "base/text.h"
#include "deploy/scan/paths.h"
#include "model/file_systems.h"

static char *suffix_key(const char *path)
{
	const char *name = basename(path);

	return alloc_printf("%.*s%s", (int)(name - path), path, strrchr(name, '.') ?: "");
}

/* Such paths are ignored: a run's copies, caches and MPI session files do not affect the next. */
static bool is_transient(const char *path)
{
	for (const char *const *part = NAME_LIST("/whorl-runs", "/.cache/", "/__pycache__",
						 "/pmix.", "/pmix_", "/spmix_appdir", "/ompi.",
						 "/openmpi-sessions-", "/prte.", "/prterun.");
	     *part; part++)
		if (strstr(path, *part))
			return true;
	return false;
}

static bool has_calls(const struct usage *usage)
{
	return usage->time.to > 0;
}

static uint64_t largest_size(const struct usage *usage)
{
	return usage->size.to;
}

static uint64_t lookups_of(const struct usage *usage)
{
	return USAGE_METADATA(usage, OPERATION_OPEN).calls +
	       USAGE_METADATA(usage, OPERATION_STAT).calls;
}

/* Adds the path if it is new, which may move the others. */
static struct path_access *find_or_add(struct file_accesses *accesses, const char *path)
{
	size_t position = text_index_add(&accesses->positions, path);

	if (position == accesses->paths.count)
		array_push(&accesses->paths, {.path = alloc_string(path)});
	return &accesses->paths.items[position];
}

/*
 * Decides whether the path existed before the run, or is its own work. A file that was read before
 * it was written existed, as a checkpoint does. One that was written first is a result. If a lookup
 * failed and another call succeeded, the run created the file in between.
 */
static void classify_path(struct file_accesses *accesses, const char *path,
			  const struct usage *succeeded, const struct usage *failed, bool writes)
{
	struct span reading = succeeded->times[OPERATION_READ],
		    writing = succeeded->times[OPERATION_WRITE];
	bool was_read_first =
		largest_size(succeeded) > 0 && reading.to > 0 && reading.from < writing.from;
	bool is_changed = (writes && !was_read_first) || lookups_of(failed) ||
			  USAGE_METADATA(succeeded, OPERATION_UNLINK).calls ||
			  USAGE_METADATA(succeeded, OPERATION_RENAME).calls ||
			  USAGE_METADATA(succeeded, OPERATION_MKDIR).calls;
	struct path_access *entry = find_or_add(accesses, path);

	if (!is_changed) {
		entry->existed_before = true;
		entry->was_more_than_statted = USAGE_METADATA(succeeded, OPERATION_OPEN).calls ||
					       USAGE_METADATA(succeeded, OPERATION_OTHER).calls;
		return;
	}

	AUTO_TEXT_LIST text_list parents = paths_parents(path);

	entry->was_changed = true;
	entry->is_new_folder = USAGE_METADATA(succeeded, OPERATION_MKDIR).calls;
	array_each (parent, &parents)
		find_or_add(accesses, *parent)->was_changed = true;
}

static void add_row(struct file_accesses *accesses, const struct file_table *table,
		    const struct file_row *row, const char *visible_root)
{
	AUTO_FREE char *path = file_host_path(table, row->name);
	struct usage succeeded, failed;

	if (!path || paths_is_system_state(path) || is_transient(path))
		return;
	file_row_usage(table, row, &succeeded, &failed);

	bool reads = usage_moves_data(&succeeded, OPERATION_READ),
	     writes = usage_moves_data(&succeeded, OPERATION_WRITE) ||
		      file_name(table, row->name)->renamed_from;
	/* Trust the recorded size only if this host sees the same file as the compute node did. */
	bool is_visible_here = text_path_is_within(path, visible_root) ||
			       file_system_is_shared(table->mounts[row->name]->type);
	/* Such a row, FOLDER/FOLDED_NAME, stands for many files whose names were not kept. */
	bool is_aggregate = file_is_folded(table, row->name);
	AUTO_FREE char *key = suffix_key(path);

	if (!is_aggregate && (has_calls(&succeeded) || reads || writes))
		classify_path(accesses, path, &succeeded, &failed, writes);
	if (is_aggregate) {
		AUTO_FREE char *folder = alloc_copy(path, basename(path) - path - 1),
			       *wildcard = alloc_printf("%s/" FOLDED_NAME, folder);

		if (reads) {
			find_or_add(accesses, folder)->was_listed = true;
			text_index_add(&accesses->read_suffixes, wildcard);
		}
	} else if (USAGE_METADATA(&succeeded, OPERATION_LIST).calls) {
		find_or_add(accesses, path)->was_listed = true;
	} else if (reads || writes) {
		struct path_access *entry = find_or_add(accesses, path);

		entry->was_read |= reads;
		entry->was_written |= writes;
		entry->size_bytes =
			fmax(is_visible_here ? largest_size(&succeeded) : 0, entry->size_bytes);
		if (!writes)
			text_index_add(&accesses->read_suffixes, key);
	} else if (!has_calls(&succeeded) && lookups_of(&failed)) {
		find_or_add(accesses, path)->was_not_found = true;
	}
}

void file_accesses_load(struct file_accesses *accesses, const struct run_folder *run,
			const char *base)
{
	AUTO_FREE char *path = alloc_printf("%s/" RUN_PROFILE, run->path);
	CLEANUP(profile_free) struct profile *profile = profile_read(path, &(struct error){0});
	CLEANUP(file_table_free) struct file_table table = {0};

	*accesses = (struct file_accesses){.is_known = profile && !file_table_absence(profile)};
	if (!accesses->is_known)
		return;
	file_table_init(&table, profile);
	array_each (row, &table.rows)
		add_row(accesses, &table, row,
			run->record.scheduler == SCHEDULER_LOCAL ? "/" : base);
}

struct path_access file_access_of(const struct file_accesses *accesses, const char *path)
{
	long position = text_index_find(&accesses->positions, path);

	return position < 0 ? (struct path_access){0} : accesses->paths.items[position];
}

bool file_accesses_moved_data(const struct file_accesses *accesses, const char *path)
{
	struct path_access access = file_access_of(accesses, path);

	return access.was_read || access.was_written;
}

bool file_accesses_changed_by_run(const struct file_accesses *accesses, const char *path)
{
	AUTO_TEXT_LIST text_list parents = paths_parents(path);

	array_each (parent, &parents)
		if (file_access_of(accesses, *parent).is_new_folder)
			return true;
	return file_access_of(accesses, path).was_changed;
}

bool file_accesses_read_same_suffix(const struct file_accesses *accesses, const char *path)
{
	AUTO_FREE char *key = suffix_key(path),
		       *wildcard =
			       alloc_printf("%.*s" FOLDED_NAME, (int)(basename(path) - path), path);

	return text_index_has(&accesses->read_suffixes, key) ||
	       text_index_has(&accesses->read_suffixes, wildcard);
}

void file_accesses_free(struct file_accesses *accesses)
{
	array_each (entry, &accesses->paths)
		free(entry->path);
	array_free(&accesses->paths);
	text_index_free(&accesses->positions);
	text_index_free(&accesses->read_suffixes);
}
