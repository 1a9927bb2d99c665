#include "deploy/changes/change.h"

#include <fnmatch.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "base/tool.h"
#include "deploy/changes/lookups.h"
#include "deploy/config/location.h"
#include "deploy/scan/paths.h"

#define LARGEST_LIST_BYTES (1 << 20)
#define ENGINE_TIMEOUT_S 20

/* The state of a walk over files that have changed. */
struct change_search {
	const struct run_comparison *with;
	bool may_be_result, has_result;
	char *changed; /* the first that is no result of the job */
};

static bool is_output(const struct run_comparison *with, const char *path)
{
	array_each (output, &with->workload->job->outputs) {
		AUTO_FREE char *pattern =
			alloc_printf("*/%s", output->from + strspn(output->from, "./"));

		if (!fnmatch(pattern, path, FNM_LEADING_DIR))
			return true;
	}
	return false;
}

/*
 * Whether the job itself wrote the file. Without file records in the profile, a change during a run
 * is not proof enough, since the user may have edited the file then.
 */
static bool is_result(const struct run_comparison *with, const char *path,
		      const struct stat *status, bool may_be_result)
{
	AUTO_FREE char *real = realpath(path, NULL);
	struct path_access use = file_access_of(&with->accesses, real ?: path);

	if (use.was_read != use.was_written)
		return use.was_written;
	return changed_during_a_run(with, status) &&
	       (with->accesses.is_known || may_be_result || is_output(with, path));
}

static void visit_dependency(const char *path, const char *name, const struct stat *status,
			     void *context)
{
	struct change_search *search = context;

	if (search->changed || tree_changed_s(status) <= search->with->since_s)
		return;
	if (is_result(search->with, path, status, search->may_be_result))
		search->has_result = true;
	else
		search->changed = alloc_string(name);
}

/* Unless the script checked it at the start, it may have been changed and then changed back. */
static bool may_have_been_restored(const struct run_comparison *with,
				   const struct dependency *dependency)
{
	return !dependency->is_input && with->run->record.scheduler != SCHEDULER_LOCAL &&
	       !paths_is_system_software(dependency->path) &&
	       (dependency->is_pattern || !workload_may_watch(with->workload, dependency->path) ||
		isnan(run_file_written_s(with->run, RUN_CHANGED)));
}

static char *compare_dependency(const struct run_comparison *with,
				const struct dependency *dependency)
{
	const struct workload *workload = with->workload;
	const char *label = dependency->label, *now = dependency->digest;
	long stored = text_index_find(with->labels, label);
	const char *then = stored < 0 ? NULL : with->run->record.digests.files.items[stored].value;
	struct tree tree = workload_tree(workload, dependency);

	if (now && !strcmp(now, DIGEST_UNKNOWN))
		return alloc_printf("%s has too many files to compare", label);

	bool is_same = now && then ? !strcmp(now, then) : now == then;

	if (is_same && !may_have_been_restored(with, dependency))
		return NULL;

	struct change_search search = {
		with, .may_be_result = is_same || !then ||
				       text_index_has(&workload->dependencies.redirected, label)};

	if (!dependency->is_input)
		tree_walk(&tree, visit_dependency, &search);

	AUTO_FREE char *changed = search.changed;

	return (is_same || search.has_result) && !changed ? NULL
							  : alloc_printf("%s has changed", label);
}

static char *compare_dependencies(const struct run_comparison *with, bool are_inputs)
{
	char *change = NULL;

	array_each (dependency, &with->workload->dependencies.files)
		if (!change && dependency->is_input == are_inputs)
			change = compare_dependency(with, dependency);
	return change;
}

/* A removed file counts as a change: it may have been a checkpoint that saved the run work. */
static char *find_removed_dependency(const struct run_comparison *with)
{
	const struct dependencies *now = &with->workload->dependencies;

	array_each (then, &with->run->record.digests.files) {
		long position = text_index_find(&now->labels, then->name);

		if (position < 0 || !now->files.items[position].digest)
			return alloc_printf("%s is gone", then->name);
	}
	return NULL;
}

/*
 * Checks the files that changed while the run was queued. Results of a run ahead of it in the queue
 * do not count.
 */
static char *compare_queued(const struct run_comparison *with)
{
	AUTO_FREE char *list = alloc_printf("%s/" RUN_CHANGED, with->run->path),
		       *paths = file_read(list, LARGEST_LIST_BYTES, NULL);
	struct stat status;

	if (!paths && !stat(list, &status))
		return alloc_string("its files changed while it was queued");
	for (char *rest = paths, *path; (path = strsep(&rest, "\n"));)
		if (*path && stat(path, &status))
			return alloc_string("a file that changed while it was queued is gone");
		else if (*path && !is_result(with, path, &status, true))
			return alloc_printf("%s changed while it was queued", path);
	return NULL;
}

static char *compare_files_read(const struct run_comparison *with)
{
	struct stat status;

	array_each (use, &with->accesses.paths) {
		const char *path = use->path;

		if (!use->was_read || stat(path, &status) || !S_ISREG(status.st_mode) ||
		    file_is_same(path, job_path(with->workload->job)))
			continue;

		bool has_other_size =
			!use->was_written && use->size_bytes && use->size_bytes != status.st_size;

		if (!has_other_size && (tree_changed_s(&status) <= with->since_s ||
					(use->was_written && changed_during_a_run(with, &status))))
			continue;
		/* A dependency was compared by content, which `touch` does not change. */
		if (has_other_size || !comparison_is_dependency(with, path))
			return alloc_printf("%s, which it read, has changed", path);
	}
	return NULL;
}

static void visit_folder(const char *path, const char *name, const struct stat *status,
			 void *context)
{
	struct change_search *search = context;

	if (!search->changed && !strstr(name, "/.") && !strstr(name, ".tuned") &&
	    comparison_is_new_data(search->with, path, status) &&
	    !file_is_same(path, "/proc/self/fd/1") && !file_is_same(path, "/proc/self/fd/2"))
		search->changed = alloc_string(name + (*name == '/'));
}

/* Without file records, any new data in the working folder counts, since the job may read it. */
static char *compare_folder(const struct run_comparison *with)
{
	struct tree tree = {.path = with->workload->dependencies.folder};
	struct change_search search = {.with = with};
	enum tree_state state = tree_walk(&tree, visit_folder, &search);
	AUTO_FREE char *changed = search.changed;

	if (changed)
		return alloc_printf(
			"%s has changed in its folder, and whorl cannot tell whether the job "
			"reads it; list its `inputs`",
			changed);
	return state == TREE_TOO_LARGE
		       ? alloc_string("its folder has too many files to compare; list its `inputs`")
		       : NULL;
}

/* Compares the image that the run recorded with the one that its tag points to now. */
static bool has_same_pull(const struct run_folder *run, const char *address)
{
	char *builder = run->record.digests.builder;
	char *words[] = {builder,    "image",	"inspect",
			 "--format", "{{.Id}}", strstr(address, "://") + strlen("://"),
			 NULL};
	AUTO_FREE char *had = file_text("%s/image", run->path), *id = NULL;
	struct stat status;

	if (!had || !builder)
		return had && !stat(had, &status) &&
		       tree_changed_s(&status) <= run_file_written_s(run, "image");
	if (!text_is_in(builder, NAME_LIST("podman", "docker")) ||
	    !tool_run(&(struct tool){words, .answer = &id, .timeout_s = ENGINE_TIMEOUT_S},
		      &(struct error){0}))
		return false;
	id[strcspn(id, "\n")] = '\0';
	return *id && strstr(had, strchr(id, ':') ? strchr(id, ':') + 1 : id);
}

static char *compare_image(const struct workload *workload, const struct run_folder *run)
{
	const char *image = run->record.image, *then = run->record.digests.image;

	if (then && !strcmp(then, DIGEST_UNKNOWN))
		return alloc_string("the image has too many files to compare");
	if (!image || (then ? !strcmp(then, workload_image_digest(workload, image))
			    : !location_is_in_registry(image) || has_same_pull(run, image)))
		return NULL;
	return alloc_string("the image has changed");
}

/* The checks that need no profile. */
static char *compare_declared(const struct run_comparison *with)
{
	const struct workload *workload = with->workload;
	const struct run_digests *then = &with->run->record.digests;
	AUTO_FREE char *environment = workload_environment_digest(workload, false);

	if (workload->unchecked_input)
		return alloc_printf(
			"the input %s is remote and has no sha256, so it may have changed",
			workload->unchecked_input);
	array_each (now, &workload->settings)
		if (strcmp(now->value, variables_get(&then->settings, now->name) ?: "") != 0)
			return alloc_printf("%s has changed", now->name);
	if (!strcmp(environment, DIGEST_UNKNOWN))
		return alloc_string(
			"the environment cannot be compared without ~/.cache/whorl/key");
	if (strcmp(environment, then->environment ?: "") != 0)
		return alloc_string("the environment has changed");
	return compare_dependencies(with, true) ?: compare_image(workload, with->run);
}

char *workload_change_since(const struct workload *workload, const struct run_folder *run,
			    const run_span_list *spans)
{
	AUTO_FREE char *submitter = workload_submitter();
	AUTO_TEXT_INDEX struct text_index labels = {0};
	struct run_comparison with = {workload, run, spans, &labels,
				      .since_s = run_file_written_s(run, RUN_SCRIPT)};

	if (!run->record.digests.files.items || isnan(with.since_s))
		return alloc_string("it has no record of its inputs' content");
	array_each (file, &run->record.digests.files)
		text_index_add(&labels, file->name);
	/* This process submitted it as a pilot or a first stage, and has just fetched the same. */
	if (!strcmp(submitter, run->record.digests.submitter ?: ""))
		return compare_dependencies(&with, true);

	char *change = compare_declared(&with);

	if (change)
		return change;
	file_accesses_load(&with.accesses, run, workload->job->base);
	/* A pilot or a trial accessed only the copies in its sandbox. */
	with.lacks_accesses = !with.accesses.is_known || run->record.purpose != PURPOSE_JOB;

	change = compare_dependencies(&with, false) ?: find_removed_dependency(&with);
	change = change ?: compare_queued(&with) ?: compare_files_read(&with);
	if (!change && with.lacks_accesses && workload->dependencies.folder)
		change = compare_folder(&with);
	change = change ?: lookups_find_change(&with);
	file_accesses_free(&with.accesses);
	return change;
}
