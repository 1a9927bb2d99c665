#include "store/job_files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "base/text_index.h"
#include "capture/output.h"
#include "model/profile.h"
#include "store/job_walk.h"
#include "store/layout.h"

/*
 * Outside a store, only its contents tell which array a profile belongs to. The last task has the
 * array's own id. While that has no profile, the search gives up after this many other jobs.
 */
#define MAX_MISSES_FOR_TASK 256
#define MAX_MISSES_FOR_ARRAY 4
/* In a folder with more files than this, an id that has no profile is not taken for an array. */
#define SMALL_FOLDER_FILES 256

struct file_search {
	struct job_walk walk;
	struct text_index own_ids; /* of the tasks that were asked for */
	bool has_marks;
};

static void file_search_free(struct file_search *search)
{
	job_walk_free(&search->walk);
	text_index_free(&search->own_ids);
}

bool job_file_is_profile(const char *path)
{
	return !strcasecmp(strrchr(path, '.') ?: "", PROFILE_EXTENSION);
}

static bool is_named_outside_batch(const char *name)
{
	return !fnmatch("*.2[0-9][0-9][0-9][01][0-9][0-3][0-9]-[0-2]?????.*", name, 0);
}

bool job_file_has_job_id(const char *name)
{
	const char *step = strchr(name, '.'), *node = step ? strchr(step + 1, '.') : NULL;

	return layout_job_number(name) >= 0 && node && strchr(node + 1, '.') &&
	       job_file_is_profile(name) && !is_named_outside_batch(name);
}

/* In a shared folder, only the caller's own links are followed. */
static bool is_sound(const struct walked_file *file, uid_t *owner)
{
	struct stat status;

	if (lstat(file->path, &status))
		return false;
	*owner = status.st_uid;
	if (S_ISLNK(status.st_mode) && (!file->is_exposed || status.st_uid == geteuid()))
		return stat(file->path, &status) || S_ISREG(status.st_mode);
	return S_ISREG(status.st_mode);
}

/* Whether `task`, as in 25_1, is what was asked for or a part of it. */
static bool is_asked_task(const struct job_id *id, const char *task)
{
	return task && (!strcmp(task, id->stem) || job_id_names(id->stem, task));
}

static void read_marks(struct file_search *search)
{
	const struct job_id *id = search->walk.id;

	array_each (file, &search->walk.files) {
		AUTO_FREE char *task = NULL, *own_id = job_walk_read_mark(file->name, &task);

		/* A mark in the shared folder itself could be anyone's. */
		if (!own_id || (file->is_exposed && !file->is_in_shard))
			continue;
		search->has_marks |= layout_job_number(task) == id->number;
		if (is_asked_task(id, task))
			text_index_add(&search->own_ids, own_id);
	}
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(((const struct walked_file *)a)->name,
			  ((const struct walked_file *)b)->name);
}

/* Sets `task` to NULL for a job that is in no array. */
static bool read_task(const struct walked_file *file, char **task)
{
	uid_t owner;

	if (!is_sound(file, &owner) || (file->is_exposed && geteuid() && owner != geteuid()))
		return false;
	*task = profile_read_text(file->path, "array_id");
	return true;
}

static bool is_unmarked_profile(const struct walked_file *file)
{
	return !file->is_in_shard && job_file_has_job_id(file->name);
}

/* How many other jobs a search for the array's tasks may open. */
static size_t allowed_misses(const struct file_search *search)
{
	const struct job_walk *walk = &search->walk;
	AUTO_FREE char *array = alloc_printf("%lld", walk->id->number);

	if (search->has_marks || walk->id->number < 0)
		return 0;
	array_each (file, &walk->files) {
		AUTO_FREE char *task = NULL;

		if (!job_id_names(array, file->name) || !job_file_has_job_id(file->name))
			continue;
		/* PBS and LSF have the task in each name. */
		if (file->is_in_shard || file->name[strlen(array)] != '.')
			return 0;
		if (read_task(file, &task))
			return task && job_id_names(array, task) ? SIZE_MAX : 0;
	}
	if (walk->met_store)
		return 0;
	if (strcmp(array, walk->id->stem) != 0)
		return MAX_MISSES_FOR_TASK;
	return walk->files.count <= SMALL_FOLDER_FILES ? MAX_MISSES_FOR_ARRAY : 0;
}

/* Slurm gives a task its own id when it starts, so that id is never below the array's. */
static void find_unmarked_tasks(struct file_search *search, size_t misses)
{
	const struct job_id *id = search->walk.id;
	long long done = id->number - 1;

	array_sort(&search->walk.files, compare_names);
	array_each (file, &search->walk.files) {
		AUTO_FREE char *task = NULL;

		if (layout_job_number(file->name) <= done || !is_unmarked_profile(file) ||
		    !read_task(file, &task))
			continue;
		done = layout_job_number(file->name);
		misses = layout_job_number(task) == id->number ? SIZE_MAX : misses - 1;
		if (is_asked_task(id, task)) {
			AUTO_FREE char *own_id = alloc_copy(file->name, strcspn(file->name, "."));

			text_index_add(&search->own_ids, own_id);
		}
		if (!misses || (task && !strcmp(task, id->stem)))
			return;
	}
}

/* An MPI launch outside a batch job has its id in the place of the step. */
static bool is_named(const struct file_search *search, const char *name)
{
	const struct job_id *id = search->walk.id;
	const char *dot = strchrnul(name, '.');

	if (job_id_names(id->stem, name) ||
	    (id->number < 0 && *dot && job_id_names(id->stem, dot + 1)))
		return true;

	AUTO_FREE char *job = search->own_ids.count ? alloc_copy(name, dot - name) : NULL;

	return job && text_index_has(&search->own_ids, job);
}

static bool says_nothing(const char *name)
{
	return job_file_is_profile(name) && !job_file_has_job_id(name) &&
	       !is_named_outside_batch(name) && !strstr(name, ".mpi-");
}

static int compare_paths(const void *a, const void *b)
{
	return strverscmp(((const struct named_job_file *)a)->path,
			  ((const struct named_job_file *)b)->path);
}

/* Another user's file counts only if it was made readable on purpose, and outside a store. */
static bool may_read(const struct file_search *search, const struct walked_file *file, uid_t owner)
{
	return !file->is_exposed || !geteuid() || owner == geteuid() ||
	       (!search->walk.met_store && !access(file->path, R_OK));
}

static void keep_own(job_file_list *files)
{
	size_t kept = 0;

	array_each (file, files)
		if (file->owner == geteuid())
			files->items[kept++] = *file;
		else
			free(file->path);
	files->count = kept;
}

/* Root's files are trusted, and so may go with any user's. */
static bool choose_owner(job_file_list *files, const struct job_id *id, struct error *error)
{
	const struct named_job_file *first = NULL, *other = NULL;
	bool has_own = false;

	array_each (file, files) {
		if (!file->owner)
			continue;
		has_own |= file->owner == geteuid();
		first = first ?: file;
		other = file->owner != first->owner ? file : other;
	}
	if (has_own)
		keep_own(files);
	if (has_own || !other)
		return true;

	AUTO_FREE char *first_user = layout_user_name(first->owner),
		       *other_user = layout_user_name(other->owner);

	error_set(error, "both %s and %s have a job %s: '%s' and '%s'", first_user, other_user,
		  id->text, first->path, other->path);
	return error_remedy(error, "Name that user's folder, or the profile itself.");
}

static bool take_files(const struct file_search *search, bool falls_back, job_file_list *files,
		       struct error *error)
{
	bool is_exposed = false, has_profile = false;

	for (int pass = 0; pass <= falls_back && !has_profile; pass++)
		array_each (file, &search->walk.files) {
			uid_t owner;

			if (!(pass ? says_nothing(file->name) : is_named(search, file->name)) ||
			    !strcmp(strrchr(file->name, '.') ?: "", LAYOUT_TASK_EXTENSION) ||
			    !is_sound(file, &owner) || !may_read(search, file, owner))
				continue;
			array_push(files, {alloc_string(file->path), owner});
			is_exposed |= file->is_exposed;
			has_profile |= job_file_is_profile(file->name);
		}
	array_sort(files, compare_paths);
	return !is_exposed || choose_owner(files, search->walk.id, error);
}

bool job_files_find(const char *folder, const struct job_id *id, enum job_search kind,
		    job_file_list *files, struct error *error)
{
	CLEANUP(file_search_free)
	struct file_search search = {.walk = {.id = id, .is_shallow = kind == JOB_SEARCH_OWN}};

	if (!job_walk_run(&search.walk, folder, error))
		return false;
	if (kind == JOB_SEARCH_OWN)
		return take_files(&search, false, files, error);
	read_marks(&search);

	size_t misses = allowed_misses(&search);

	if (misses && search.walk.left_jobs_out) {
		job_walk_free(&search.walk);
		search.walk.enters_every_job = true;
		if (!job_walk_run(&search.walk, folder, error))
			return false;
	}
	if (misses)
		find_unmarked_tasks(&search, misses);
	return take_files(&search, !search.walk.met_store, files, error);
}

void job_files_free(job_file_list *files)
{
	array_each (file, files)
		free(file->path);
	array_free(files);
}
