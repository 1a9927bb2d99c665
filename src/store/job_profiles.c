#include "store/job_profiles.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "host/schedulers/batch.h"
#include "model/merge/merge.h"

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

static bool is_of_job(const struct merge_input *input, const void *job)
{
	return matches_id(input, job_of(input), job) ||
	       matches_id(input, profile_text(input->head, "array_id") ?: "", job);
}

/* A cluster's folder has too many profiles to open, but their names start with the job id. */
static bool is_named_for(const char *path, const char *job)
{
	size_t length = strcspn(job, ".[");

	return !strncmp(basename(path), job, length) && basename(path)[length] &&
	       strchr("._", basename(path)[length]);
}

static bool read_operand(const char *operand, const char *job, merge_input_list *inputs,
			 struct error *error)
{
	AUTO_TEXT_LIST text_list paths = {0};
	bool any_is_named = false;

	if (!folder_find_runs(operand, &paths, error))
		return false;
	if (!file_is_folder(operand))
		return analysis_need_profile(operand, error) &&
		       merge_input_read(inputs, operand, error);
	array_each (path, &paths)
		any_is_named |= job && is_named_for(*path, job);
	array_each (path, &paths) {
		const char *dot = strrchr(*path, '.');

		if ((!any_is_named || is_named_for(*path, job)) && !strcasecmp(dot, ".whorl") &&
		    !merge_input_read(inputs, *path, error))
			log_warning("skipping a file: %s", error->cause);
	}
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

/* A folder may also hold the job's earlier attempts, and the result of a merge. */
static void drop_superseded(merge_input_list *inputs)
{
	bool has_unmerged = false;
	double attempt = 0;

	array_each (input, inputs)
		has_unmerged |= !merge_input_is_merged(input);
	if (has_unmerged)
		merge_inputs_keep_if(inputs, is_unmerged, NULL);
	array_each (input, inputs)
		attempt = fmax(attempt, attempt_of(input));
	merge_inputs_keep_if(inputs, is_of_attempt, &attempt);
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

bool job_profiles_find(char *const operands[], int count, const char *job, merge_input_list *inputs,
		       struct error *error)
{
	const char *folder = NULL;

	for (int i = 0; i < count; i++) {
		if (!read_operand(operands[i], job, inputs, error))
			return false;
		folder = file_is_folder(operands[i]) ? operands[i] : folder;
	}
	if (job)
		merge_inputs_keep_if(inputs, is_of_job, job);
	if (!inputs->count) {
		error_set(error, "'%s' has no profile%s%s", operands[0], job ? " of job " : "",
			  job ?: "");
		error_remedy(error, "Name the folder that the job wrote to. Each node writes its "
				    "profile there after its tasks have ended.");
		return false;
	}
	if (folder && !check_one_job(inputs, folder, error))
		return false;
	if (folder)
		drop_superseded(inputs);
	return true;
}

bool job_profiles_merge(merge_input_list *inputs, struct merged_profile *merged,
			struct error *error)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there is at least one */
	const struct profile *head = inputs->items->head;
	const char *folder = *(getenv("TMPDIR") ?: "") ? getenv("TMPDIR") : "/tmp";

	/* A lone node of a larger step is merged too, to report the others as missing. */
	if (inputs->count == 1 &&
	    !(profile_number(head, "tasks") < profile_number(head, "step_tasks"))) {
		*merged = (struct merged_profile){alloc_string(inputs->items->path), false};
		return true;
	}
	*merged = (struct merged_profile){alloc_printf("%s/whorl-merge-XXXXXX", folder), false};

	AUTO_CLOSE int file = mkostemp(merged->path, O_CLOEXEC);

	merged->is_temporary = file >= 0;
	if (file >= 0)
		return merge_profiles(inputs, NULL, MERGED_STACK_LIMITS, merged->path, merged->path,
				      error);
	error_system(error, "cannot make a temporary file in '%s'", folder);
	return error_remedy(error, "Set TMPDIR to a folder with room for the merged profile.");
}

bool job_profiles_resolve(char *const operands[], int count, const char *job,
			  struct merged_profile *merged, struct error *error)
{
	CLEANUP(merge_inputs_free) merge_input_list inputs = {0};

	if (count == 1 && !job && !file_is_folder(operands[0])) {
		*merged = (struct merged_profile){alloc_string(operands[0]), false};
		return true;
	}
	return job_profiles_find(operands, count, job, &inputs, error) &&
	       job_profiles_merge(&inputs, merged, error);
}

void merged_profile_free(struct merged_profile *merged)
{
	if (merged->is_temporary)
		unlink(merged->path);
	free(merged->path);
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
