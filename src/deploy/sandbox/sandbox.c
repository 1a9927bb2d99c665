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

/* Checks the paths in a script or an input deck, and in the files that it names in turn. */
static bool check_file(const struct boundary *boundary, const char *path, struct text_index *seen)
{
	if (text_index_has(seen, path) || seen->count >= MOST_NAMED_FILES)
		return true;

	AUTO_FREE char *text = boundary_is_used_in_place(boundary, path)
				       ? NULL
				       : file_read_text(path, LARGEST_TEXT_BYTES),
		       *named_by = alloc_printf("a path in '%s'", path);

	if (!text)
		return true;
	text_index_add(seen, path);
	return boundary_check_and_link(boundary, text, named_by) &&
	       check_named_files(boundary, text, seen);
}

/* Checks each file in the working folder that a word names, also as a Python module. */
static bool check_named_files(const struct boundary *boundary, const char *text,
			      struct text_index *seen)
{
	const char *folder = boundary->work_dir ?: boundary->plan->request.job->base;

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

/* With a NULL `named_by`, only the files that the text names are checked, not its own paths. */
static bool rewrite_and_check(const struct boundary *boundary, char **text, const char *named_by)
{
	AUTO_TEXT_INDEX struct text_index seen = {0};
	AUTO_FREE char *rewritten = boundary_rewrite(boundary, *text);

	if ((named_by && !boundary_check_and_link(boundary, *text, named_by)) ||
	    !check_named_files(boundary, *text, &seen))
		return false;
	text_set(text, rewritten);
	return true;
}

static bool rewrite_steps(const struct boundary *boundary, struct job_file *job)
{
	for (size_t i = 0; i < job->steps.count; i++) {
		AUTO_FREE char *named_by = alloc_printf("step %zu", i + 1);
		text_list texts = job_step_texts(&job->steps.items[i]);

		array_each (text, &texts)
			if (!rewrite_and_check(boundary, text, named_by))
				return false;
	}
	return true;
}

static bool rewrite_variable(const struct boundary *boundary, struct job_variable *variable)
{
	return rewrite_and_check(boundary, &variable->value,
				 text_is_in(variable->name, SEARCH_PATHS) ? NULL : variable->name);
}

static bool rewrite_variables(const struct boundary *boundary, struct job_file *job)
{
	array_each (variable, &job->environment)
		if (!variables_get(&job->parameters, variable->name) &&
		    !rewrite_variable(boundary, variable))
			return false;
	array_each (parameter, &job->parameters)
		if (!rewrite_variable(boundary, parameter))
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

	strict.work_dir = NULL;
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
			       *to = paths_resolve(input->to, boundary->work_dir);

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
			boundary->work_dir ? paths_resolve(output->from, boundary->work_dir) : NULL;

		if (!path || !boundary_is_used_in_place(boundary, path))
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
	if (!boundary->work_dir)
		return true;
	drop_inputs_in_place(boundary, job);
	text_set(&job->directory, boundary->work_copy);
	if (!file_make_folders(boundary->work_copy))
		return error_system(boundary->error, "cannot create '%s'", boundary->work_copy);
	words_each (shared, &boundary->used_in_place)
		boundary_make_symlinks(boundary, shared);
	return copy_folder(boundary);
}

static bool add_shared_paths(struct boundary *boundary, const struct job_file *job)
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
		words_add(&boundary->used_in_place, path);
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

	boundary.work_copy = alloc_printf("%s%s", boundary.sandbox_root, boundary.work_dir ?: "");

	bool is_safe = add_shared_paths(&boundary, job) && check_outputs(&boundary, job) &&
		       make_copy(&boundary, job) && rewrite_steps(&boundary, job) &&
		       rewrite_variables(&boundary, job) && check_inputs(&boundary, job);

	return is_safe ? TAKE(job) : NULL;
}
