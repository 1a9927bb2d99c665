/* Whether an earlier run did the same work. The hard part is to tell a job's own results, which
 * change with each run, from what someone gave it. */
#include <fnmatch.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "base/tool.h"
#include "deploy/files/place.h"
#include "deploy/work/comparison.h"

#define MOST_SPANS 200
/* The script counts whole seconds. */
#define SPAN_SLACK_S 1
#define LARGEST_LIST_BYTES (1 << 20)
#define ENGINE_TIMEOUT_S 20

/* By the clock of the file server, which also stamps the user's files. NAN if it is not there. */
static double written_s(const struct run_folder *run, const char *name)
{
	AUTO_FREE char *path = alloc_printf("%s/%s", run->path, name);
	struct stat status;

	return stat(path, &status) ? NAN : status.st_mtim.tv_sec + status.st_mtim.tv_nsec / 1e9;
}

run_spans work_list_spans(const char *stem)
{
	run_numbers numbers = run_list_numbers(stem);
	run_spans spans = {0};

	for (size_t i = 0; i < numbers.count && i < MOST_SPANS; i++) {
		AUTO_FREE char *path = alloc_printf("%s.%u", stem, numbers.items[i]);
		struct run_folder run = {.path = path};

		run_refresh(&run);
		if (run.has_ended)
			array_push(&spans,
				   {fmax(written_s(&run, RUN_STATUS) - run.elapsed_s - SPAN_SLACK_S,
					 written_s(&run, RUN_SCRIPT)),
				    written_s(&run, RUN_STATUS)});
	}
	array_free(&numbers);
	return spans;
}

bool changed_in_a_run(const struct comparison *with, const struct stat *status)
{
	array_each (span, with->spans)
		if (tree_changed_s(status) >= span->from_s && tree_changed_s(status) <= span->to_s)
			return true;
	return false;
}

static bool is_output(const struct comparison *with, const char *path)
{
	each_item (output, json_at(with->work->job->root, "outputs")) {
		const char *from = json_text_at(output, "from");
		AUTO_FREE char *pattern = alloc_printf("*/%s", from + strspn(from, "./"));

		if (!fnmatch(pattern, path, FNM_LEADING_DIR))
			return true;
	}
	return false;
}

/* Without the profile's word, a file that was there before may have been edited during a run. */
static bool is_result(const struct comparison *with, const char *path, const struct stat *status)
{
	AUTO_FREE char *real = realpath(path, NULL);
	struct observed_file use = observed_file(&with->observed, real ?: path);

	if (use.was_read != use.was_written)
		return use.was_written;
	return changed_in_a_run(with, status) &&
	       (with->observed.is_known || with->may_be_result || is_output(with, path));
}

static void judge_named(const char *path, const char *name, const struct stat *status,
			void *context)
{
	struct comparison *with = context;

	if (with->changed || tree_changed_s(status) <= with->since_s)
		return;
	if (is_result(with, path, status))
		with->has_result = true;
	else
		with->changed = alloc_string(name);
}

/* Unless the script looked at it at the start, it may have been changed and then changed back. */
static bool may_have_been_restored(const struct comparison *with, const struct source *source)
{
	return !source->is_input &&
	       strcmp(json_text_at(with->run->record, "scheduler") ?: "", "local") != 0 &&
	       !sources_is_installed(source->path) &&
	       (source->is_pattern || !work_may_watch(with->work, source->path) ||
		isnan(written_s(with->run, RUN_CHANGED)));
}

static char *compare_source(struct comparison *with, const struct source *source,
			    const json_t *then)
{
	const json_t *now = json_object_get(with->work->digests, source->label);
	struct tree tree = work_tree(with->work, source);

	if (json_is_null(now))
		return alloc_printf("%s has too many files to compare", source->label);

	bool is_same = now ? json_equal(now, then) : !then;

	if (is_same && !may_have_been_restored(with, source))
		return NULL;
	with->may_be_result =
		is_same || !then || json_object_get(with->work->sources.redirected, source->label);
	with->has_result = false;
	if (!source->is_input)
		tree_walk(&tree, judge_named, with);

	AUTO_FREE char *changed = TAKE(with->changed);

	return (is_same || with->has_result) && !changed
		       ? NULL
		       : alloc_printf("%s has changed", source->label);
}

static char *compare_sources(struct comparison *with, json_t *then, bool are_inputs)
{
	char *change = NULL;

	array_each (source, &with->work->sources.files)
		if (!change && source->is_input == are_inputs)
			change = compare_source(with, source, json_object_get(then, source->label));
	return change;
}

/* It may have been a checkpoint, without which the job starts from the beginning. */
static char *find_gone(const struct comparison *with, json_t *then)
{
	const char *label;
	json_t *digest;

	json_object_foreach (then, label, digest)
		if (!json_object_get(with->work->digests, label))
			return alloc_printf("%s is gone", label);
	return NULL;
}

/* A run ahead of it in the queue may have written its results. */
static char *compare_queued(struct comparison *with)
{
	AUTO_FREE char *list = alloc_printf("%s/" RUN_CHANGED, with->run->path),
		       *paths = file_read(list, LARGEST_LIST_BYTES, NULL);
	struct stat status;

	if (!paths && !stat(list, &status))
		return alloc_string("its files changed while it was queued");
	with->may_be_result = true;
	for (char *rest = paths, *path; (path = strsep(&rest, "\n"));)
		if (*path && stat(path, &status))
			return alloc_string("a file that changed while it was queued is gone");
		else if (*path && !is_result(with, path, &status))
			return alloc_printf("%s changed while it was queued", path);
	return NULL;
}

bool comparison_is_named(const struct comparison *with, const char *path)
{
	array_each (source, &with->work->sources.files) {
		AUTO_FREE char *real = realpath(source->path, NULL);

		if (real && text_path_is_within(path, real))
			return true;
	}
	return false;
}

static char *compare_observed(const struct comparison *with)
{
	const char *path;
	json_t *row;
	struct stat status;

	json_object_foreach (with->observed.files, path, row) {
		struct observed_file use = observed_file(&with->observed, path);

		if (!use.was_read || stat(path, &status) || !S_ISREG(status.st_mode) ||
		    file_is_same(path, with->work->job->path))
			continue;

		bool has_other_size =
			!use.was_written && use.size_bytes && use.size_bytes != status.st_size;

		if (!has_other_size && (tree_changed_s(&status) <= with->since_s ||
					(use.was_written && changed_in_a_run(with, &status))))
			continue;
		/* A named one was judged by its content, which a mere `touch` leaves alone. */
		if (has_other_size || !comparison_is_named(with, path))
			return alloc_printf("%s, which it read, has changed", path);
	}
	return NULL;
}

bool comparison_is_given(const struct comparison *with, const char *path, const struct stat *status)
{
	return S_ISREG(status->st_mode) && status->st_size &&
	       tree_changed_s(status) > with->since_s && !changed_in_a_run(with, status) &&
	       !file_is_same(path, with->work->job->path) &&
	       !file_is_same(path, with->work->site_path ?: "");
}

static void judge_unnamed(const char *path, const char *name, const struct stat *status,
			  void *context)
{
	struct comparison *with = context;

	if (!with->changed && !strstr(name, "/.") && !strstr(name, ".tuned") &&
	    comparison_is_given(with, path, status) && !file_is_same(path, "/proc/self/fd/1") &&
	    !file_is_same(path, "/proc/self/fd/2"))
		with->changed = alloc_string(name + (*name == '/'));
}

/* A program may open any file where it works. */
static char *compare_folder(struct comparison *with)
{
	struct tree tree = {.path = with->work->sources.folder};
	enum tree_state state = tree_walk(&tree, judge_unnamed, with);
	AUTO_FREE char *changed = TAKE(with->changed);

	if (changed)
		return alloc_printf(
			"%s has changed in its folder, and nothing tells whether the job "
			"reads that; list its `inputs`",
			changed);
	return state == TREE_TOO_LARGE
		       ? alloc_string("its folder has too many files to compare; list its `inputs`")
		       : NULL;
}

/* A tag may have come to stand for another image. The script noted which one the run had. */
static bool has_same_pull(const struct run_folder *run, const char *address)
{
	char *builder = (char *)json_text_at(run->record, "content.builder");
	char *words[] = {builder,    "image",	"inspect",
			 "--format", "{{.Id}}", strstr(address, "://") + strlen("://"),
			 NULL};
	AUTO_FREE char *had = file_text("%s/image", run->path), *id = NULL;
	struct stat status;

	if (!had || !builder)
		return had && !stat(had, &status) &&
		       tree_changed_s(&status) <= written_s(run, "image");
	if (!text_is_in(builder, NAME_LIST("podman", "docker")) ||
	    !tool_run(&(struct tool){words, .answer = &id, .timeout_s = ENGINE_TIMEOUT_S},
		      &(struct error){0}))
		return false;
	id[strcspn(id, "\n")] = '\0';
	return *id && strstr(had, strchr(id, ':') ? strchr(id, ':') + 1 : id);
}

static char *compare_image(const struct work *work, const struct run_folder *run)
{
	const char *image = json_text_at(run->record, "image");
	const json_t *then = json_object_get(json_at(run->record, "content"), "image");

	if (json_is_null(then))
		return alloc_string("the image has too many files to compare");
	if (!image || (then ? json_equal(then, work_image_digest(work, image))
			    : !place_is_in_registry(image) || has_same_pull(run, image)))
		return NULL;
	return alloc_string("the image has changed");
}

/* All that needs no profile. */
static char *compare_declared(struct comparison *with, json_t *content)
{
	const struct work *work = with->work;
	json_t *files = json_object_get(content, "files");
	AUTO_JSON json_t *environment = work_environment_digest(work, false);
	const char *label;
	json_t *digest;

	if (work->remote)
		return alloc_printf(
			"the input %s is remote and has no sha256, so it may have changed",
			work->remote);
	json_object_foreach (work->settings, label, digest)
		if (!json_equal(digest,
				json_object_get(json_object_get(content, "settings"), label)))
			return alloc_printf("%s has changed", label);
	if (json_is_null(environment))
		return alloc_string(
			"the environment cannot be compared without ~/.cache/whorl/key");
	if (!json_equal(environment, json_object_get(content, "environment")))
		return alloc_string("the environment has changed");
	return compare_sources(with, files, true) ?: compare_image(work, with->run);
}

char *work_change_since(const struct work *work, const struct run_folder *run,
			const run_spans *spans)
{
	json_t *content = json_at(run->record, "content"),
	       *files = json_object_get(content, "files");
	AUTO_JSON json_t *submitter = work_submitter();
	struct comparison with = {work, run, spans, .since_s = written_s(run, RUN_SCRIPT)};

	if (!files || isnan(with.since_s))
		return alloc_string("it has no record of its inputs' content");
	/* A pilot or a first stage of this very deployment has just fetched the same. */
	if (json_equal(submitter, json_object_get(content, "submitter")))
		return compare_sources(&with, files, true);

	char *change = compare_declared(&with, content);

	if (change)
		return change;
	observed_load(&with.observed, run, work->job->folder);

	/* The files of a pilot or a trial are those of its private copy. */
	with.is_blind = !with.observed.is_known ||
			strcmp(json_text_at(run->record, "purpose") ?: "", "job") != 0;

	change = compare_sources(&with, files, false) ?: find_gone(&with, files);
	change = change ?: compare_queued(&with) ?: compare_observed(&with);
	if (!change && with.is_blind && work->sources.folder)
		change = compare_folder(&with);
	change = change ?: compare_lookups(&with);
	observed_free(&with.observed);
	return change;
}
