#include "deploy/changes/file_accesses.h"

#include <string.h>

#include "analysis/files/group.h"
#include "base/text.h"
#include "deploy/changes/surroundings.h"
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

	if (!is_own) {
		json_object_set_new_nocheck(
			accesses->found, path,
			json_boolean(USAGE_METADATA(done, OPERATION_OPEN).calls ||
				     USAGE_METADATA(done, OPERATION_OTHER).calls));
		return;
	}
	json_object_set_new_nocheck(accesses->made, path,
				    json_boolean(USAGE_METADATA(done, OPERATION_MKDIR).calls));
	surroundings_add_parents(accesses->made, path);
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
	struct path_access before = file_access_of(accesses, path);
	AUTO_FREE char *kind = kind_of(path);

	if (!file_is_folded(table, row->name) && (done.time.to || reads || writes))
		note_origin(accesses, path, &done, &failed, writes);
	if (file_is_folded(table, row->name)) {
		AUTO_FREE char *folder = alloc_copy(path, basename(path) - path - 1),
			       *any = alloc_printf("%s/" FOLDED_NAME, folder);

		if (reads) {
			json_object_set_new_nocheck(accesses->listed, folder, json_true());
			json_object_set_new_nocheck(accesses->kinds, any, json_true());
		}
	} else if (USAGE_METADATA(&done, OPERATION_LIST).calls) {
		json_object_set_new_nocheck(accesses->listed, path, json_true());
	} else if (reads || writes) {
		json_object_set_new_nocheck(
			accesses->files, path,
			json_pack("[b, b, f]", reads || before.was_read,
				  writes || before.was_written,
				  fmax(is_same_file ? done.size.to : 0, before.size_bytes)));
		if (!writes)
			json_object_set_new_nocheck(accesses->kinds, kind, json_true());
	} else if (!done.time.to && lookups_of(&failed)) {
		json_object_set_new_nocheck(accesses->missed, path, json_true());
	}
}

void file_accesses_load(struct file_accesses *accesses, const struct run_folder *run,
			const char *base)
{
	AUTO_FREE char *path = alloc_printf("%s/" RUN_PROFILE, run->path);
	CLEANUP(profile_free) struct profile *profile = profile_read(path, &(struct error){0});
	CLEANUP(file_table_free) struct file_table table = {0};

	*accesses = (struct file_accesses){profile && !file_table_absence(profile),
					   json_object(),
					   json_object(),
					   json_object(),
					   json_object(),
					   json_object(),
					   json_object()};
	if (!accesses->is_known)
		return;
	file_table_init(&table, profile);
	array_each (row, &table.rows)
		add_row(accesses, &table, row,
			run->record.scheduler == SCHEDULER_LOCAL ? "/" : base);
}

struct path_access file_access_of(const struct file_accesses *accesses, const char *path)
{
	const json_t *row = json_object_get(accesses->files, path);

	return (struct path_access){json_is_true(json_array_get(row, 0)),
				    json_is_true(json_array_get(row, 1)),
				    json_number_value(json_array_get(row, 2))};
}

bool file_accesses_made(const struct file_accesses *accesses, const char *path)
{
	AUTO_FREE char *folder = alloc_string(path);

	for (char *end; (end = strrchr(folder, '/'));) {
		*end = '\0';
		if (json_is_true(json_object_get(accesses->made, folder)))
			return true;
	}
	return json_object_get(accesses->made, path);
}

bool file_accesses_reads_its_kind(const struct file_accesses *accesses, const char *path)
{
	AUTO_FREE char *kind = kind_of(path),
		       *any = alloc_printf("%.*s" FOLDED_NAME, (int)(basename(path) - path), path);

	return json_object_get(accesses->kinds, kind) || json_object_get(accesses->kinds, any);
}

void file_accesses_free(struct file_accesses *accesses)
{
	json_decref(accesses->files);
	json_decref(accesses->listed);
	json_decref(accesses->missed);
	json_decref(accesses->found);
	json_decref(accesses->made);
	json_decref(accesses->kinds);
}
