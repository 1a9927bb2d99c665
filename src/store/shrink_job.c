/*
 * A merge's fingerprint is kept in the first of its profiles, and the profiles are replaced in that
 * order. So wherever this is killed, each merge either has all its measurements or its fingerprint,
 * and the next run finishes the job. Two runs at once write the same files.
 */
#include "store/shrink_job.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/file.h"
#include "model/shrunk.h"
#include "store/job_profiles.h"
#include "store/layout.h"

typedef ARRAY(const struct merge_input *) input_set;

struct shrinking {
	const struct aged_file *files;
	const struct libraries *libraries;
	merge_input_list inputs; /* one for each file */
	text_list temporaries;	 /* likewise; NULL for one that is shrunk already */
};

static void shrinking_free(struct shrinking *shrinking)
{
	array_each (temporary, &shrinking->temporaries)
		if (*temporary)
			unlink(*temporary);
	text_list_free(&shrinking->temporaries);
	merge_inputs_free(&shrinking->inputs);
}

static char *analyse(const char *path, const struct libraries *libraries, struct error *error)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = analysis_load(path, libraries, error);
	AUTO_JSON json_t *json = fingerprint ? fingerprint_to_json(fingerprint) : NULL;
	AUTO_FREE char *text = json ? alloc_checked(json_dumps(json, JSON_COMPACT)) : NULL;
	AUTO_FINGERPRINT struct fingerprint *read_back =
		text ? fingerprint_parse(text, strlen(text), path, error) : NULL;

	return read_back ? TAKE(text) : NULL;
}

static char *analyse_set(const input_set *set, const struct libraries *libraries,
			 struct error *error)
{
	CLEANUP(merge_inputs_free) merge_input_list inputs = {0};
	CLEANUP(merged_profile_free) struct merged_profile merged = {0};

	array_each (member, set)
		if (!merge_input_read(&inputs, (*member)->path, error))
			return NULL;
	return job_profiles_merge(&inputs, &merged, error) ? analyse(merged.path, libraries, error)
							   : NULL;
}

/* The sets of profiles that commands merge. */
enum merge_kind {
	MERGE_JOB,
	MERGE_STEP,
	MERGE_RUN, /* as `size` and `compare` see the job */
	MERGE_NODE,
	MERGE_KIND_COUNT,
};

static bool is_member(const struct merge_input *input, const struct merge_input *first,
		      enum merge_kind kind, const merge_input_list *all)
{
	return !merge_input_is_merged(input) && job_profiles_are_of_one_attempt(input, first) &&
	       (kind != MERGE_STEP || merge_inputs_agree(input, first, "step")) &&
	       (kind != MERGE_RUN || job_profiles_is_part_of_run(input, all)) &&
	       (kind != MERGE_NODE || input == first);
}

/* Empty unless the set starts with that profile. */
static input_set set_from(const struct merge_input *first, enum merge_kind kind,
			  const merge_input_list *all)
{
	input_set set = {0};

	array_each (input, all) {
		if (!is_member(input, first, kind, all))
			continue;
		if (!set.count && input != first)
			break;
		array_push(&set, {input});
	}
	return set;
}

static bool add_set(const struct shrinking *shrinking, const input_set *set,
		    keyed_fingerprint_list *fingerprints, struct error *error)
{
	if (!set->count || (set->count == 1 && !job_profiles_lacks_nodes(*set->items)))
		return true;

	AUTO_FREE char *key = shrunk_key(set->items, set->count);

	array_each (fingerprint, fingerprints)
		if (!strcmp(fingerprint->key, key))
			return true;

	/* For a set that is partly shrunk, this checks that its fingerprint is there. */
	char *json = analyse_set(set, shrinking->libraries, error);

	if (json)
		array_push(fingerprints, {TAKE(key), json});
	return json;
}

/* The profile keeps its age and its readers. It is on disk before the original is gone. */
static bool copy_status(int file, const struct stat *status)
{
	mode_t mode = status->st_mode & (fchown(file, -1, status->st_gid) ? 0707 : 0777);

	return !fchmod(file, mode | S_ISVTX) &&
	       !futimens(file, (struct timespec[]){status->st_atim, status->st_mtim}) &&
	       !fsync(file);
}

static bool prepare(struct shrinking *shrinking, size_t index, struct error *error)
{
	const struct merge_input *input = &shrinking->inputs.items[index];
	CLEANUP(keyed_fingerprints_free) keyed_fingerprint_list fingerprints = {0};
	char **temporary = array_push(&shrinking->temporaries, {NULL});

	for (int kind = 0; kind < MERGE_KIND_COUNT; kind++) {
		input_set set = set_from(input, kind, &shrinking->inputs);
		bool is_added = add_set(shrinking, &set, &fingerprints, error);

		array_free(&set);
		if (!is_added)
			return false;
	}
	if (input->is_shrunk)
		return true;

	AUTO_FREE char *folder = file_folder_of(input->path),
		       *name = alloc_printf("%s" SHRINK_TEMPORARY "XXXXXX", folder);
	char *own = analyse(input->path, shrinking->libraries, error);

	if (!own)
		return false;
	array_push(&fingerprints, {alloc_string(SHRUNK_OWN), own});

	AUTO_CLOSE int file = mkostemp(name, O_CLOEXEC);

	if (file < 0)
		return error_system(error, "cannot write in '%s'", folder);
	*temporary = TAKE(name);
	return shrunk_write(input->path, &fingerprints, file, error) &&
	       (copy_status(file, &shrinking->files[index].status) ||
		error_system(error, "cannot write '%s'", *temporary));
}

static bool is_unchanged(const struct aged_file *file, const struct stat *now)
{
	return now->st_ino == file->status.st_ino && now->st_size == file->status.st_size &&
	       !memcmp(&now->st_mtim, &file->status.st_mtim, sizeof(now->st_mtim));
}

static bool replace(struct shrinking *shrinking, size_t index, double *saved_bytes,
		    struct error *error)
{
	const struct aged_file *file = &shrinking->files[index];
	char **temporary = &shrinking->temporaries.items[index];
	struct stat now, shrunk;

	if (lstat(file->path, &now))
		return error_system(error, "cannot read '%s'", file->path);
	if (now.st_mode & S_ISVTX)
		return true;
	if (!is_unchanged(file, &now))
		return error_set(error, "'%s' changed while it was read", file->path);
	/* A copy of a shrunk profile may have lost the bit. */
	if (!*temporary)
		return !chmod(file->path, (now.st_mode & 0777) | S_ISVTX) ||
		       error_system(error, "cannot change the mode of '%s'", file->path);
	if (stat(*temporary, &shrunk) || rename(*temporary, file->path))
		return error_system(error, "cannot replace '%s'", file->path);
	free(TAKE(*temporary));
	*saved_bytes += (double)(now.st_size - shrunk.st_size);
	return true;
}

bool shrink_job(const struct aged_file *files, size_t count, const struct libraries *libraries,
		double *saved_bytes, struct error *error)
{
	CLEANUP(shrinking_free) struct shrinking shrinking = {files, libraries, {0}, {0}};

	for (size_t i = 0; i < count; i++)
		if (!merge_input_read(&shrinking.inputs, files[i].path, error))
			return false;
	for (size_t i = 0; i < count; i++)
		if (!prepare(&shrinking, i, error))
			return false;
	for (size_t i = 0; i < count; i++) {
		const struct profile *head = shrinking.inputs.items[i].head;

		if (!i || i == count - 1)
			layout_keep_marks(files[i].path, profile_text(head, "job_id"),
					  profile_text(head, "array_id"));
		if (!replace(&shrinking, i, saved_bytes, error))
			return false;
	}
	return true;
}
