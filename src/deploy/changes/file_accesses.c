#include "deploy/changes/file_accesses.h"

#include <string.h>

#include "analysis/files/group.h"
#include "base/text.h"
#include "deploy/scan/paths.h"
#include "model/file_systems.h"

static char *kind_of(const char *path)
{
	const char *name = basename(path);

	return alloc_printf("%.*s%s", (int)(name - path), path, strrchr(name, '.') ?: "");
}

/* A run's own copies, library caches and MPI session files do not affect the next run. */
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

static uint64_t lookups_of(const struct usage *usage)
{
	return USAGE_METADATA(usage, OPERATION_OPEN).calls +
	       USAGE_METADATA(usage, OPERATION_STAT).calls;
}

/* Adds the path if it is new, which may move the others. */
static struct path_access *entry_for(struct file_accesses *accesses, const char *path)
{
	size_t position = text_index_add(&accesses->positions, path);

	if (position == accesses->paths.count)
		array_push(&accesses->paths, {.path = alloc_string(path)});
	return &accesses->paths.items[position];
}

/* A checkpoint is read and then written. A result of this run is written and then read. */
static void note_origin(struct file_accesses *accesses, const char *path, const struct usage *done,
			const struct usage *failed, bool writes)
{
	bool was_updated = done->size.to && done->times[OPERATION_READ].to &&
			   done->times[OPERATION_READ].from < done->times[OPERATION_WRITE].from;
	bool is_own = (writes && !was_updated) || lookups_of(failed) ||
		      USAGE_METADATA(done, OPERATION_UNLINK).calls ||
		      USAGE_METADATA(done, OPERATION_RENAME).calls ||
		      USAGE_METADATA(done, OPERATION_MKDIR).calls;
	struct path_access *entry = entry_for(accesses, path);

	if (!is_own) {
		entry->was_found = true;
		entry->was_handled = USAGE_METADATA(done, OPERATION_OPEN).calls ||
				     USAGE_METADATA(done, OPERATION_OTHER).calls;
		return;
	}

	AUTO_TEXT_LIST text_list parents = paths_parents(path);

	entry->was_made = true;
	entry->is_new_folder = USAGE_METADATA(done, OPERATION_MKDIR).calls;
	array_each (parent, &parents)
		entry_for(accesses, *parent)->was_made = true;
}

static void add_row(struct file_accesses *accesses, const struct file_table *table,
		    const struct file_row *row, const char *shared)
{
	AUTO_FREE char *path = file_host_path(table, row->name);
	struct usage done, failed;

	if (!path || paths_is_system_state(path) || is_transient(path))
		return;
	file_row_usage(table, row, &done, &failed);

	bool reads = usage_moves_data(&done, OPERATION_READ),
	     writes = usage_moves_data(&done, OPERATION_WRITE) ||
		      file_name(table, row->name)->renamed_from;
	/* A node's own libc need not be the size of this machine's. */
	bool is_same_file = text_path_is_within(path, shared) ||
			    file_system_is_shared(table->mounts[row->name]->type);
	AUTO_FREE char *kind = kind_of(path);

	if (!file_is_folded(table, row->name) && (done.time.to || reads || writes))
		note_origin(accesses, path, &done, &failed, writes);
	if (file_is_folded(table, row->name)) {
		AUTO_FREE char *folder = alloc_copy(path, basename(path) - path - 1),
			       *any = alloc_printf("%s/" FOLDED_NAME, folder);

		if (reads) {
			entry_for(accesses, folder)->was_listed = true;
			text_index_add(&accesses->kinds, any);
		}
	} else if (USAGE_METADATA(&done, OPERATION_LIST).calls) {
		entry_for(accesses, path)->was_listed = true;
	} else if (reads || writes) {
		struct path_access *entry = entry_for(accesses, path);

		entry->was_read |= reads;
		entry->was_written |= writes;
		entry->size_bytes = fmax(is_same_file ? done.size.to : 0, entry->size_bytes);
		if (!writes)
			text_index_add(&accesses->kinds, kind);
	} else if (!done.time.to && lookups_of(&failed)) {
		entry_for(accesses, path)->was_missed = true;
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

bool file_accesses_made(const struct file_accesses *accesses, const char *path)
{
	AUTO_TEXT_LIST text_list parents = paths_parents(path);

	array_each (parent, &parents)
		if (file_access_of(accesses, *parent).is_new_folder)
			return true;
	return file_access_of(accesses, path).was_made;
}

bool file_accesses_reads_its_kind(const struct file_accesses *accesses, const char *path)
{
	AUTO_FREE char *kind = kind_of(path),
		       *any = alloc_printf("%.*s" FOLDED_NAME, (int)(basename(path) - path), path);

	return text_index_has(&accesses->kinds, kind) || text_index_has(&accesses->kinds, any);
}

void file_accesses_free(struct file_accesses *accesses)
{
	array_each (entry, &accesses->paths)
		free(entry->path);
	array_free(&accesses->paths);
	text_index_free(&accesses->positions);
	text_index_free(&accesses->kinds);
}
