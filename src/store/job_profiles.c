#include "store/job_profiles.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/text_index.h"
#include "capture/live_files.h"
#include "capture/output.h"
#include "host/schedulers/batch.h"
#include "model/merge/merge.h"
#include "model/shrunk.h"
#include "store/job_files.h"
#include "store/layout.h"

/* Outside a batch job, the id of the MPI launch serves as the job id. */
static const char *job_of(const struct merge_input *input)
{
	return profile_text(input->head, "job_id") ?: profile_text(input->head, "step") ?: "";
}

static bool matches_id(const struct merge_input *input, const char *id, const char *job)
{
	if (!*id || !text_starts_with(job, id))
		return false;

	const char *rest = job + strlen(id);

	return !*rest ||
	       (*rest == '.' && !strcmp(rest + 1, profile_text(input->head, "step") ?: ""));
}

/* The id may be that of the input's whole array. */
static bool is_of_job(const struct merge_input *input, const void *job)
{
	const char *task = profile_text(input->head, "array_id") ?: "";
	AUTO_FREE char *array = alloc_copy(task, strcspn(task, "_"));

	return matches_id(input, job_of(input), job) || matches_id(input, task, job) ||
	       matches_id(input, array, job);
}

static void read_or_warn(merge_input_list *inputs, const char *path)
{
	struct error error;

	if (!merge_input_read(inputs, path, &error))
		log_warning("skipping a file: %s", error.cause);
}

/* One profile of a second job is enough to refuse the folder. */
static bool read_only_job(const char *folder, merge_input_list *inputs, struct error *error)
{
	AUTO_TEXT_LIST text_list paths = {0};

	if (!folder_find_runs(folder, &paths, error))
		return false;
	array_each (path, &paths) {
		if (job_file_is_profile(*path))
			read_or_warn(inputs, *path);
		if (inputs->count &&
		    strcmp(job_of(inputs->items), job_of(&inputs->items[inputs->count - 1])) != 0)
			break;
	}
	return true;
}

/* Whether the name, which is JOB.STEP.NODE.whorl, is that of another step than ID.STEP. */
static bool is_of_other_step(const char *name, const struct job_id *id)
{
	const char *asked = id->text + strlen(id->stem), *step = strchr(name, '.');

	if (*asked != '.' || !job_file_has_job_id(name) ||
	    strspn(name, "0123456789") != (size_t)(step - name))
		return false;

	AUTO_FREE char *part = output_name_part(asked + 1);

	return !text_starts_with(step + 1, part) || step[1 + strlen(part)] != '.';
}

/*
 * Of an array's tasks, only one is opened: the one that has the array's own id, or else the first.
 * All are noted in the scope.
 */
static void read_named(const job_file_list *files, const struct job_id *id,
		       merge_input_list *inputs, struct job_scope *scope)
{
	AUTO_TEXT_INDEX struct text_index tasks = {0};
	AUTO_FREE char *chosen = NULL;
	size_t first = scope->paths.count;

	array_each (file, files) {
		const char *name = basename(file->path);

		if (!strcmp(strrchr(name, '.') ?: "", RUNNING_EXTENSION))
			array_push(&scope->running, {alloc_string(file->path), file->owner});
		if (!job_file_is_profile(name) || is_of_other_step(name, id))
			continue;
		text_list_add(&scope->paths, file->path);
		if (!job_file_has_job_id(name))
			continue;

		AUTO_FREE char *task = alloc_copy(name, strcspn(name, "."));

		text_index_add(&tasks, task);
		if (!chosen || !strcmp(task, id->stem))
			text_set(&chosen, task);
	}

	/* PBS and LSF have more in a task's id than its files' names show. */
	bool is_whole_array = !strchr(id->text, '[');

	scope->tasks = is_whole_array ? tasks.count : 0;
	for (size_t i = first; i < scope->paths.count; i++) {
		const char *name = basename(scope->paths.items[i]);

		if (!is_whole_array || !chosen || !job_file_has_job_id(name) ||
		    (text_starts_with(name, chosen) && name[strlen(chosen)] == '.'))
			read_or_warn(inputs, scope->paths.items[i]);
	}
}

static bool read_job(const char *folder, const struct job_id *id, enum job_search search,
		     merge_input_list *inputs, struct job_scope *scope, struct error *error)
{
	CLEANUP(job_files_free) job_file_list files = {0};
	AUTO_TEXT_LIST text_list spooled = {0};

	/* A store's recorders hide their spooled profiles. */
	if (search == JOB_SEARCH_WIDE && !layout_has_owners(folder))
		folder_find_spooled(folder, &spooled);
	if (!job_files_find(folder, id, search, &files, error))
		return false;
	read_named(&files, id, inputs, scope);
	/* As in the folder, a name says nothing of a profile that is still being written. */
	if (!inputs->count)
		array_each (path, &spooled)
			read_or_warn(inputs, *path);
	return true;
}

static bool is_unmerged(const struct merge_input *input, const void *unused)
{
	(void)unused;
	return !merge_input_is_merged(input);
}

static double attempt_of(const struct merge_input *input)
{
	return fmax(profile_number(input->head, "restarts"), 0);
}

static bool is_of_attempt(const struct merge_input *input, const void *attempt)
{
	return attempt_of(input) == *(const double *)attempt;
}

static bool is_same_job(const struct merge_input *input, const void *job)
{
	return !strcmp(job_of(input), job);
}

static void keep_one_task(merge_input_list *inputs, const struct job_id *id,
			  struct job_scope *scope)
{
	AUTO_TEXT_INDEX struct text_index tasks = {0};
	const struct merge_input *chosen = inputs->items;

	array_each (input, inputs) {
		text_index_add(&tasks, job_of(input));
		chosen = strcmp(job_of(input), id->stem) ? chosen : input;
	}

	const char *task = profile_text(chosen->head, "array_id");
	AUTO_FREE char *job = alloc_string(job_of(chosen));

	if (!task || !job_id_names(id->stem, task) || strchr(id->text, '['))
		return;
	scope->task = alloc_string(task);
	scope->tasks = MAX(scope->tasks, tasks.count);
	merge_inputs_keep_if(inputs, is_same_job, job);
}

/* A folder may also hold the job's other attempts, and the result of a merge. */
static void keep_one_attempt(merge_input_list *inputs, double asked, struct job_scope *scope)
{
	bool has_unmerged = false;

	array_each (input, inputs)
		has_unmerged |= !merge_input_is_merged(input);
	if (has_unmerged)
		merge_inputs_keep_if(inputs, is_unmerged, NULL);
	array_each (input, inputs)
		scope->attempt = fmax(scope->attempt, attempt_of(input));
	array_each (input, inputs)
		scope->has_earlier_attempts |= isnan(asked) && attempt_of(input) < scope->attempt;
	scope->attempt = either(asked, scope->attempt);
	scope->job = alloc_string(profile_text(inputs->items->head, "array_id")
					  ?: job_of(inputs->items));
	merge_inputs_keep_if(inputs, is_of_attempt, &scope->attempt);
}

static bool check_one_job(const merge_input_list *inputs, const char *folder, struct error *error)
{
	const struct merge_input *first = inputs->items;

	array_each (input, inputs) {
		bool is_other = strcmp(job_of(input), job_of(first)) != 0;

		if (!is_other && (*job_of(input) || input == first ||
				  strcmp(input->node_name, first->node_name) != 0))
			continue;
		error_set(error, "'%s' has profiles of several jobs, such as '%s' and '%s'", folder,
			  basename(first->path), basename(input->path));
		return error_remedy(error, "Name a profile, or choose a job with --job ID. `whorl "
					   "list` shows them all.");
	}
	return true;
}

static bool has_no_profile(const char *operand, const char *job, struct error *error)
{
	error_set(error, "'%s' has no profile%s%s", operand, job ? " of job " : "", job ?: "");
	return error_remedy(error, "Name the folder that the job wrote to. Each node writes its "
				   "profile there after its tasks have ended. `whorl jobs` lists "
				   "the jobs that you may see, with or without a profile.");
}

bool job_profiles_find_in_scope(char *const operands[], int count, const char *job,
				merge_input_list *inputs, struct job_scope *scope,
				struct error *error)
{
	CLEANUP(job_id_free) struct job_id id = job_id_parse(job ?: "");
	const char *folder = NULL;

	for (int i = 0; i < count; i++) {
		const char *operand = operands[i];
		bool is_folder = file_is_folder(operand);

		if (!is_folder ? !analysis_need_profile(operand, error) ||
					 !merge_input_read(inputs, operand, error)
		    : job ? !read_job(operand, &id, JOB_SEARCH_WIDE, inputs, scope, error)
			  : !read_only_job(operand, inputs, error))
			return false;
		folder = is_folder ? operand : folder;
	}
	if (job)
		merge_inputs_keep_if(inputs, is_of_job, id.text);
	if (job && inputs->count)
		keep_one_task(inputs, &id, scope);
	if (inputs->count && folder && !check_one_job(inputs, folder, error))
		return false;
	if (inputs->count && (folder || !isnan(id.attempt)))
		keep_one_attempt(inputs, id.attempt, scope);
	return inputs->count || has_no_profile(operands[0], job, error);
}

void job_scope_note(const struct job_scope *scope)
{
	if (scope->task && scope->tasks > 1)
		log_note("this is task %s, one of %zu in the array; name another task with --job",
			 scope->task, scope->tasks);
	else if (scope->task)
		log_note("this is task %s of an array; name another task with --job", scope->task);
	if (scope->has_earlier_attempts)
		log_note("this is attempt %.0f of a requeued job; for the first, give --job '%s#1'",
			 scope->attempt + 1, scope->job);
}

static void job_scope_free(struct job_scope *scope)
{
	text_list_free(&scope->paths);
	job_files_free(&scope->running);
	free(scope->task);
	free(scope->job);
}

bool job_profiles_find(char *const operands[], int count, const char *job, merge_input_list *inputs,
		       struct error *error)
{
	CLEANUP(job_scope_free) struct job_scope scope = {0};

	if (!job_profiles_find_in_scope(operands, count, job, inputs, &scope, error))
		return false;
	job_scope_note(&scope);
	return true;
}

bool job_profiles_find_own(const char *folder, const char *job, merge_input_list *inputs)
{
	CLEANUP(job_id_free) struct job_id id = job_id_parse(job);
	CLEANUP(job_scope_free) struct job_scope scope = {0};

	if (!read_job(folder, &id, JOB_SEARCH_OWN, inputs, &scope, &(struct error){0}))
		return false;
	merge_inputs_keep_if(inputs, is_of_job, id.text);
	if (inputs->count)
		keep_one_attempt(inputs, NAN, &scope);
	return inputs->count;
}

bool job_profiles_lacks_nodes(const struct merge_input *input)
{
	return profile_number(input->head, "tasks") < profile_number(input->head, "step_tasks");
}

/* The merge was analysed when they were shrunk. Writes a shrunk profile that stands for it. */
static bool write_shrunk_merge(const merge_input_list *inputs, int file, struct error *error)
{
	AUTO_FREE const struct merge_input **members = alloc_zeroed(inputs->count, sizeof(void *));
	CLEANUP(keyed_fingerprints_free) keyed_fingerprint_list found = {0};
	const char *shrunk = NULL;

	array_each (input, inputs)
		members[input - inputs->items] = input;

	AUTO_FREE char *key = shrunk_key(members, inputs->count);

	array_each (input, inputs) {
		char *json = input->is_shrunk ? shrunk_read(input->path, key, error) : NULL;

		if (json) {
			array_push(&found, {alloc_string(SHRUNK_OWN), json});
			return shrunk_write(input->path, &found, file, error);
		}
		if (input->is_shrunk && error->number != ENOKEY)
			return false;
		shrunk = input->is_shrunk ? input->path : shrunk;
	}
	error_set(error, "cannot merge '%s' with these profiles: it was shrunk to its fingerprint",
		  shrunk);
	return error_remedy(error, "Name one profile, or with --job a whole step or job as it was "
				   "when it was shrunk.");
}

bool job_profiles_merge(merge_input_list *inputs, struct merged_profile *merged,
			struct error *error)
{
	const char *folder = *(getenv("TMPDIR") ?: "") ? getenv("TMPDIR") : "/tmp";
	bool has_shrunk = false;

	/* A lone node of a larger step is merged too, to report the others as missing. */
	if (inputs->count == 1 && !job_profiles_lacks_nodes(inputs->items)) {
		merged->path = alloc_string(inputs->items->path);
		return true;
	}
	array_each (input, inputs)
		has_shrunk |= input->is_shrunk;
	merged->path = alloc_printf("%s/whorl-merge-XXXXXX", folder);

	AUTO_CLOSE int file = mkostemp(merged->path, O_CLOEXEC);

	merged->is_temporary = file >= 0;
	if (file >= 0)
		return has_shrunk ? write_shrunk_merge(inputs, file, error)
				  : merge_profiles(inputs, NULL, MERGED_STACK_LIMITS, merged->path,
						   merged->path, error);
	error_system(error, "cannot make a temporary file in '%s'", folder);
	return error_remedy(error, "Set TMPDIR to a folder with room for the merged profile.");
}

bool job_profiles_resolve(char *const operands[], int count, const char *job,
			  struct merged_profile *merged, struct error *error)
{
	CLEANUP(merge_inputs_free) merge_input_list inputs = {0};

	*merged = (struct merged_profile){0};
	if (count == 1 && !job && !file_is_folder(operands[0])) {
		merged->path = alloc_string(operands[0]);
		return true;
	}
	return job_profiles_find_in_scope(operands, count, job, &inputs, &merged->scope, error) &&
	       job_profiles_merge(&inputs, merged, error);
}

void merged_profile_free(struct merged_profile *merged)
{
	if (merged->is_temporary)
		unlink(merged->path);
	free(merged->path);
	job_scope_free(&merged->scope);
}

static int compare_jobs(const void *a, const void *b)
{
	return strverscmp(job_of(a), job_of(b)) ?: ORDER(attempt_of(a), attempt_of(b));
}

/* A command recorded in a batch script is a separate run, unless a step has the same name. */
static bool stands_alone(const struct merge_input *input, const struct merge_input *members,
			 size_t count)
{
	if (!isnan(profile_number(input->head, "tasks")))
		return false;
	for (size_t i = 0; i < count; i++)
		if (merge_input_is_of_step(&members[i]) &&
		    merge_inputs_agree(input, &members[i], "name"))
			return false;
	return true;
}

bool job_profiles_are_of_one_attempt(const struct merge_input *a, const struct merge_input *b)
{
	return !compare_jobs(a, b);
}

bool job_profiles_is_part_of_run(const struct merge_input *input, const merge_input_list *job)
{
	return !isnan(profile_number(input->head, "tasks")) ||
	       (profile_text(input->head, "name") &&
		!strcmp(profile_text(input->head, "step") ?: "", BATCH_STEP) &&
		!stands_alone(input, job->items, job->count));
}

static bool is_named_in_batch(const char *path)
{
	AUTO_FREE char *name = profile_read_text(path, "name");
	AUTO_FREE char *step = name ? profile_read_text(path, "step") : NULL;

	return step && !strcmp(step, BATCH_STEP);
}

static bool visit_job(const struct merge_input *members, size_t count,
		      const struct libraries *libraries, fingerprint_visitor *visit, void *context,
		      struct error *error)
{
	CLEANUP(merge_inputs_free) merge_input_list inputs = {0};
	CLEANUP(merged_profile_free) struct merged_profile merged = {0};

	for (size_t i = 0; i < count; i++)
		if (!(stands_alone(&members[i], members, count)
			      ? analysis_load_each(members[i].path, libraries, visit, context,
						   error)
			      : merge_input_read(&inputs, members[i].path, error)))
			return false;
	return !inputs.count || (job_profiles_merge(&inputs, &merged, error) &&
				 analysis_load_each(merged.path, libraries, visit, context, error));
}

bool job_profiles_each_run(const text_list *paths, const struct libraries *libraries,
			   fingerprint_visitor *visit, void *context, struct error *error)
{
	CLEANUP(merge_inputs_free) merge_input_list steps = {0};

	array_each (path, paths) {
		bool is_profile = analysis_is_profile(*path);
		AUTO_FREE char *tasks = is_profile ? profile_read_text(*path, "tasks") : NULL;

		if (!(tasks || (is_profile && is_named_in_batch(*path))
			      ? merge_input_read(&steps, *path, error)
			      : analysis_load_each(*path, libraries, visit, context, error)))
			return false;
	}
	array_sort(&steps, compare_jobs);
	for (size_t first = 0, end = 0; first < steps.count; first = end) {
		while (end < steps.count && !compare_jobs(&steps.items[first], &steps.items[end]))
			end++;
		if (!visit_job(steps.items + first, end - first, libraries, visit, context, error))
			return false;
	}
	return true;
}
