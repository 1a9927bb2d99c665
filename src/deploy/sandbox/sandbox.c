#include "deploy/sandbox/sandbox.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/text_index.h"
#include "deploy/config/location.h"
#include "deploy/runs/run_folder.h"
#include "deploy/sandbox/copy.h"
#include "deploy/scan/paths.h"

#define MOST_NAMED_FILES 200
#define SEARCH_PATHS NAME_LIST("PATH", "LD_LIBRARY_PATH", "PYTHONPATH")

static bool check_named_files(const struct boundary *boundary, const char *text,
			      struct text_index *seen);

/* A script or an input deck names files as a step does, and may include others. */
static bool check_file(const struct boundary *boundary, const char *path, struct text_index *seen)
{
	if (text_index_has(seen, path) || seen->count >= MOST_NAMED_FILES)
		return true;

	AUTO_FREE char *text = boundary_shares(boundary, path)
				       ? NULL
				       : file_read_text(path, LARGEST_TEXT_BYTES),
		       *origin = alloc_printf("a path in '%s'", path);
	AUTO_FREE char *checked = text ? boundary_redirect(boundary, text, origin) : NULL;

	if (text)
		text_index_add(seen, path);
	return !text || (checked && check_named_files(boundary, text, seen));
}

/* A word may also name a Python module.  */
static bool check_named_files(const struct boundary *boundary, const char *text,
			      struct text_index *seen)
{
	const char *folder = boundary->folder ?: boundary->plan->request.job->base;

	bool is_safe = true;

	each_word (scanner, text, PATH_ENDS) {
		const char *word = scanner.word;

		/* Skipping numbers saves a system call for each entry of a table. */
		if (!word[strspn(word, "0123456789.+-eE")])
			continue;
		for (const char *const *suffix = NAME_LIST("", ".py"); is_safe && *suffix;
		     suffix++) {
			AUTO_FREE char *name =
				alloc_printf("%s/%s%s", *word == '/' ? "" : folder, word, *suffix);
			AUTO_FREE char *path = access(name, R_OK) ? NULL : realpath(name, NULL);

			is_safe = !path || !text_path_is_within(path, folder) ||
				  paths_is_installed(path) || check_file(boundary, path, seen);
		}
	}
	return is_safe;
}

static bool redirect(const struct boundary *boundary, char **text, const char *origin)
{
	AUTO_TEXT_INDEX struct text_index seen = {0};
	AUTO_FREE char *changed = boundary_redirect(boundary, *text, origin);

	if (!changed || !check_named_files(boundary, *text, &seen))
		return false;
	text_set(text, changed);
	return true;
}

static bool redirect_steps(const struct boundary *boundary, struct job_file *job)
{
	for (size_t i = 0; i < job->steps.count; i++) {
		AUTO_FREE char *origin = alloc_printf("step %zu", i + 1);
		text_list texts = job_step_texts(&job->steps.items[i]);

		array_each (text, &texts)
			if (!redirect(boundary, text, origin))
				return false;
	}
	return true;
}

static bool redirect_variable(const struct boundary *boundary, struct job_variable *variable)
{
	return redirect(boundary, &variable->value,
			text_is_in(variable->name, SEARCH_PATHS) ? NULL : variable->name);
}

static bool redirect_variables(const struct boundary *boundary, struct job_file *job)
{
	array_each (variable, &job->environment)
		if (!variables_get(&job->parameters, variable->name) &&
		    !redirect_variable(boundary, variable))
			return false;
	array_each (parameter, &job->parameters)
		if (!redirect_variable(boundary, parameter))
			return false;
	return true;
}

static char *real_path(const struct job_file *job, const char *path)
{
	AUTO_FREE char *absolute = job_resolve(job, path);

	return paths_resolve(absolute, "/");
}

static bool check_inputs(const struct boundary *boundary, const struct job_file *job)
{
	/* An input is copied unchanged, so nothing in it may lead back into the folder. */
	struct boundary strict = *boundary;
	AUTO_TEXT_INDEX struct text_index seen = {0};

	strict.folder = NULL;
	array_each (input, &job->inputs) {
		AUTO_FREE char *path = real_path(job, input->from);

		if (location_kind(input->from) == LOCATION_LOCAL &&
		    !(copy_check_links(&strict, path) && check_file(&strict, path, &seen)))
			return false;
	}
	return true;
}

/* An input that already lies at its destination is copied with the folder. */
static void drop_inputs_in_place(const struct boundary *boundary, struct job_file *job)
{
	size_t kept = 0;

	array_each (input, &job->inputs) {
		AUTO_FREE char *from = real_path(job, input->from),
			       *to = paths_resolve(input->to, boundary->folder);

		if (strcmp(from, to) != 0)
			job->inputs.items[kept++] = *input;
		else
			schema_clear(job_input_schema(), input);
	}
	job->inputs.count = kept;
}

static bool check_outputs(const struct boundary *boundary, const struct job_file *job)
{
	array_each (output, &job->outputs) {
		AUTO_FREE char *path =
			boundary->folder ? paths_resolve(output->from, boundary->folder) : NULL;

		if (!path || !boundary_shares(boundary, path))
			continue;
		error_set(boundary->error, "the output '%s' is shared, so a %s would overwrite it",
			  path, boundary->purpose);
		return error_remedy(boundary->error,
				    "Share only the large files beside it, or list what "
				    "the job needs under `inputs`.");
	}
	return true;
}

static bool make_copy(const struct boundary *boundary, struct job_file *job)
{
	if (!boundary->folder)
		return true;
	drop_inputs_in_place(boundary, job);
	text_set(&job->directory, boundary->copy);
	if (!file_make_folders(boundary->copy))
		return error_system(boundary->error, "cannot create '%s'", boundary->copy);
	words_each (shared, &boundary->shared)
		boundary_link(boundary, shared);
	return copy_folder(boundary);
}

static bool find_shared(struct boundary *boundary, const struct job_file *job)
{
	array_each (shared, &job->shared) {
		AUTO_FREE char *path = real_path(job, shared->path);

		if (access(path, F_OK)) {
			job_fail(job, job_line(job, shared), boundary->error,
				 "cannot share '%s': %m", path);
			return error_remedy(boundary->error,
					    "Name a file or folder that exists. A relative path "
					    "starts from the job file's folder.");
		}
		words_add(&boundary->shared, path);
	}
	return true;
}

struct job_file *sandbox_job(const struct plan *plan, const char *run, struct error *error)
{
	AUTO_JOB struct job_file *job = job_file_copy(plan->request.job);
	AUTO_FREE char *folder = job_working_folder(job);
	CLEANUP(boundary_free)
	struct boundary boundary = {plan, run_purpose_names[plan->request.purpose],
				    folder ? paths_resolve(folder, "/") : NULL,
				    paths_resolve(RUN_SANDBOX, run), .error = error};

	boundary.copy = alloc_printf("%s%s", boundary.mirror, boundary.folder ?: "");

	bool is_safe = find_shared(&boundary, job) && check_outputs(&boundary, job) &&
		       make_copy(&boundary, job) && redirect_steps(&boundary, job) &&
		       redirect_variables(&boundary, job) && check_inputs(&boundary, job);

	return is_safe ? TAKE(job) : NULL;
}
