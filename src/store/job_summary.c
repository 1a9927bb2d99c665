#include "store/job_summary.h"

#include <sys/stat.h>

#include "store/isolated_analysis.h"
#include "store/job_profiles.h"
#include "store/summary.h"

/* The job's nodes stay allocated during the merge. */
#define MAX_PROFILES 64
#define MAX_BYTES (8 << 20)

/* By names and sizes alone, since opening all profiles of a large job would take minutes. */
static bool is_small(const struct ended_script *script)
{
	CLEANUP(job_id_free) struct job_id id = job_id_parse(script->job_id);
	CLEANUP(job_files_free) job_file_list files = {0};
	struct stat status;
	size_t profiles = 1;
	int64_t bytes = stat(script->profile, &status) ? MAX_BYTES : status.st_size;

	if (!job_files_find(script->folder, &id, JOB_SEARCH_OWN, &files, &(struct error){0}))
		return false;
	array_each (file, &files) {
		if (!job_file_is_profile(file->path))
			continue;
		if (++profiles > MAX_PROFILES || stat(file->path, &status))
			return false;
		bytes += status.st_size;
	}
	return bytes < MAX_BYTES;
}

/* A search may find the script's own profile in the spool, or the steps of an earlier attempt. */
static bool is_step_of(const struct merge_input *input, const void *script)
{
	return !merge_input_is_script(input) && job_profiles_are_of_one_attempt(input, script);
}

static bool read_inputs(const struct ended_script *script, merge_input_list *inputs)
{
	CLEANUP(merge_inputs_free) merge_input_list own = {0};
	struct error ignored;

	if (!merge_input_read(&own, script->profile, &ignored) ||
	    !job_profiles_find_own(script->folder, script->job_id, inputs))
		return false;
	merge_inputs_keep_if(inputs, is_step_of, own.items);
	return inputs->count && merge_input_read(inputs, script->profile, &ignored);
}

void job_summary_store(const struct ended_script *script)
{
	CLEANUP(merge_inputs_free) merge_input_list inputs = {0};
	CLEANUP(merged_profile_free) struct merged_profile merged = {0};
	struct error ignored;
	bool is_folded = false;

	if (!is_small(script) || !read_inputs(script, &inputs))
		return;

	size_t count = inputs.count;
	AUTO_FINGERPRINT struct fingerprint *job =
		job_profiles_merge(&inputs, &merged, &ignored)
			? isolated_analyse(merged.path, script->owner, script->libraries,
					   &is_folded, &ignored)
			: NULL;

	if (!job || is_folded)
		return;

	struct profile_writer *writer = profile_reopen(script->profile, script->owner);
	struct fingerprint renamed = *script->own;

	/* On its own, the script could only be named for its shell. */
	renamed.program = job->program;
	summary_store(writer, &renamed);
	summary_store_verdict(writer, job, count);
	profile_finalize(writer);
	profile_close(writer);
}
