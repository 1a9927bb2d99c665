#include "deploy/private/private.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "deploy/files/job_file.h"
#include "deploy/files/place.h"
#include "deploy/private/copy.h"
#include "deploy/private/paths.h"

#define MOST_NAMED_FILES 200
#define SEARCH_PATHS NAME_LIST("PATH", "LD_LIBRARY_PATH", "PYTHONPATH")

static bool check_named_files(const struct boundary *boundary, const char *text, json_t *seen);

/* A script or a deck names files as a step does, and may include others. */
static bool check_file(const struct boundary *boundary, const char *path, json_t *seen)
{
	if (json_object_get(seen, path) || json_object_size(seen) >= MOST_NAMED_FILES)
		return true;

	AUTO_FREE char *text = boundary_shares(boundary, path)
				       ? NULL
				       : file_read_text(path, LARGEST_TEXT_BYTES),
		       *finder = alloc_printf("a path in '%s'", path);
	AUTO_FREE char *checked = text ? boundary_redirect(boundary, text, finder) : NULL;

	if (text)
		json_object_set_nocheck(seen, path, json_true());
	return !text || (checked && check_named_files(boundary, text, seen));
}

/* A word may also be a module of Python's. */
static bool check_named_files(const struct boundary *boundary, const char *text, json_t *seen)
{
	const char *folder = boundary->folder ?: boundary->plan->job->folder;
	AUTO_FREE char *words = alloc_string(text);
	bool is_sound = true;

	for (char *rest = words, *word; is_sound && (word = strsep(&rest, PATH_ENDS));) {
		/* A table of numbers would cost a look for each. */
		if (!word[strspn(word, "0123456789.+-eE")])
			continue;
		for (const char *const *ending = NAME_LIST("", ".py"); is_sound && *ending;
		     ending++) {
			AUTO_FREE char *name =
				alloc_printf("%s/%s%s", *word == '/' ? "" : folder, word, *ending);
			AUTO_FREE char *path = access(name, R_OK) ? NULL : realpath(name, NULL);

			is_sound = !path || !text_path_is_within(path, folder) ||
				   paths_is_installed(path) || check_file(boundary, path, seen);
		}
	}
	return is_sound;
}

static bool redirect(const struct boundary *boundary, json_t *value, const char *finder)
{
	const char *text = json_string_value(value);
	AUTO_JSON json_t *seen = json_object();
	AUTO_FREE char *changed = text ? boundary_redirect(boundary, text, finder) : NULL;

	return !text || (changed && check_named_files(boundary, text, seen) &&
			 !json_string_set_nocheck(value, changed));
}

static bool redirect_steps(const struct boundary *boundary, json_t *job)
{
	each_item (step, json_at(job, "steps")) {
		AUTO_FREE char *finder = alloc_printf("step %zu", step_index + 1);

		if (!redirect(boundary, json_at(step, "shell"), finder))
			return false;
		each_item (word, json_at(step, "run"))
			if (!redirect(boundary, word, finder))
				return false;
	}
	return true;
}

static bool redirect_variables(const struct boundary *boundary, json_t *job)
{
	AUTO_JSON json_t *variables = job_file_variables(job);
	const char *name;
	json_t *value;

	json_object_foreach (variables, name, value)
		if (!redirect(boundary, value, text_is_in(name, SEARCH_PATHS) ? NULL : name))
			return false;
	return true;
}

static bool check_inputs(const struct boundary *boundary, const json_t *job)
{
	/* An input is copied as it is, so nothing in it may lead back into the folder. */
	struct boundary strict = *boundary;
	AUTO_JSON json_t *seen = json_object();

	strict.folder = NULL;
	each_item (input, json_at(job, "inputs")) {
		const char *from = json_text_at(input, "from");
		AUTO_FREE char *named = document_path(boundary->plan->job, from),
			       *path = paths_resolve(named, "/");

		if (place_kind(from) == PLACE_LOCAL &&
		    !(copy_check_links(&strict, path) && check_file(&strict, path, seen)))
			return false;
	}
	return true;
}

/* An input that lies in its place in the folder is in the copy already. */
static void drop_inputs_in_place(const struct boundary *boundary, json_t *job)
{
	json_t *inputs = json_at(job, "inputs");

	for (size_t i = json_array_size(inputs); i--;) {
		const json_t *input = json_array_get(inputs, i);
		AUTO_FREE char *named = document_path(boundary->plan->job,
						      json_text_at(input, "from")),
			       *from = paths_resolve(named, "/"),
			       *to = paths_resolve(json_text_at(input, "to"), boundary->folder);

		if (!strcmp(from, to))
			json_array_remove(inputs, i);
	}
}

static bool check_outputs(const struct boundary *boundary, const json_t *job)
{
	each_item (output, boundary->folder ? json_at(job, "outputs") : NULL) {
		AUTO_FREE char *path =
			paths_resolve(json_text_at(output, "from"), boundary->folder);

		if (!boundary_shares(boundary, path))
			continue;
		error_set(boundary->error, "the output '%s' is shared, so a %s would overwrite it",
			  path, boundary->who);
		return error_remedy(boundary->error,
				    "Share only the large files beside it, or list what "
				    "the job needs under `inputs`.");
	}
	return true;
}

static bool make_copy(const struct boundary *boundary, json_t *job)
{
	if (!boundary->folder)
		return true;
	drop_inputs_in_place(boundary, job);
	json_object_set_new(job, "directory", json_string_nocheck(boundary->copy));
	if (!file_make_folders(boundary->copy))
		return error_system(boundary->error, "cannot make '%s'", boundary->copy);
	words_each (shared, &boundary->shared)
		boundary_link(boundary, shared);
	return copy_folder(boundary);
}

json_t *private_job(const struct plan *plan, const char *run, struct error *error)
{
	AUTO_JSON json_t *job = json_deep_copy(plan->job->root);
	AUTO_FREE char *folder = job_file_folder(plan->job);
	CLEANUP(boundary_free)
	struct boundary boundary = {plan, plan->purpose == PURPOSE_PILOT ? "pilot" : "trial",
				    folder ? paths_resolve(folder, "/") : NULL,
				    paths_resolve(RUN_PRIVATE, run), .error = error};

	boundary.copy = alloc_printf("%s%s", boundary.mirror, boundary.folder ?: "");
	each_item (shared, json_at(job, "shared")) {
		AUTO_FREE char *named = document_path(plan->job, json_text_at(shared, "path")),
			       *path = paths_resolve(named, "/");

		if (access(path, F_OK)) {
			document_refuse(plan->job, json_at(plan->job->root, "shared"), error,
					"cannot share '%s': %m", named);
			error_remedy(
				error,
				"Name a file or folder that exists, from the job file's folder.");
			return NULL;
		}
		words_add(&boundary.shared, path);
	}
	return check_outputs(&boundary, job) && make_copy(&boundary, job) &&
			       redirect_steps(&boundary, job) &&
			       redirect_variables(&boundary, job) && check_inputs(&boundary, job)
		       ? TAKE(job)
		       : NULL;
}
