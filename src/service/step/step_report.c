/* The last node to deliver its profile reports for the step, so that no node waits for another. */
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "report/efficiency.h"
#include "report/text.h"
#include "service/step/step.h"
#include "store/isolated_analysis.h"
#include "store/job_profiles.h"
#include "store/layout.h"

/* Merging more profiles would keep the job's nodes idle for too long. */
#define MAX_REPORTED_NODES 32
#define MAX_SUMMARISED_PROFILES 256

static bool is_script(const struct batch_job *batch)
{
	return batch->step && !strcmp(batch->step, BATCH_STEP);
}

static double nodes_of(const struct batch_job *batch)
{
	return is_script(batch)
		       ? 1
		       : either(batch->step_nodes, ceil(batch->step_tasks / batch->local_tasks));
}

static char *name_of_step(const struct batch_job *batch)
{
	if (!batch->job_id || is_script(batch))
		return alloc_string(batch->job_id ?: batch->step);
	return alloc_printf("%s.%s", batch->job_id, batch->step);
}

/* Two nodes may both find all profiles delivered. Only the one that removes this file reports. */
static char *report_token_path(const struct step_options *options, const struct batch_job *batch)
{
	AUTO_FREE char *step = name_of_step(batch), *part = output_name_part(step);

	return alloc_printf("%s/.whorl-report-%s", options->recorder.output, part);
}

static void point_to_report(const struct step_options *options, const struct batch_job *batch,
			    FILE *stream)
{
	AUTO_FREE char *store = layout_store_of(options->recorder.output);
	struct batch_job named = *batch;

	/* The last task of an array has the array's own id. */
	if (batch->array_id &&
	    (store || layout_job_number(batch->array_id) == layout_job_number(batch->job_id)))
		named.job_id = batch->array_id;

	AUTO_FREE char *step = name_of_step(&named),
		       *folder = text_shell_word(store ?: options->recorder.output),
		       *word = text_shell_word(step);

	text_print_line(stream, "whorl report %s --job %s", folder, word);
}

void step_create_report_token(const struct step_options *options, const struct batch_job *batch,
			      bool has_first_task)
{
	AUTO_FREE char *path = report_token_path(options, batch);

	if (has_first_task && options->reports && nodes_of(batch) > 1 &&
	    file_make_folders(options->recorder.output))
		close_descriptor(
			&(int){open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)});
}

static bool has_every_task(const merge_input_list *inputs, const struct batch_job *batch)
{
	double tasks = 0;

	array_each (input, inputs)
		tasks += fmax(profile_number(input->head, "tasks"), 0);
	return tasks >= batch->step_tasks;
}

static struct fingerprint *analyse(merge_input_list *inputs, const struct recorder_options *options,
				   struct error *error)
{
	CLEANUP(merged_profile_free) struct merged_profile whole = {0};

	return job_profiles_merge(inputs, &whole, error)
		       ? isolated_analyse(whole.path, options->user, options->libraries, &(bool){0},
					  error)
		       : NULL;
}

/* A step on one node has only the profile at `path`. Others are looked up in the folder. */
static bool read_inputs(const struct step_options *options, const struct batch_job *batch,
			const char *path, merge_input_list *inputs)
{
	AUTO_FREE char *step = name_of_step(batch);
	struct error ignored;

	if (nodes_of(batch) <= 1 && !is_script(batch))
		return merge_input_read(inputs, path, &ignored);
	return job_profiles_find_own(options->recorder.output, step, inputs);
}

void step_report_if_last(const struct step_options *options, const struct batch_job *batch,
			 const char *path, FILE *stream)
{
	CLEANUP(merge_inputs_free) merge_input_list inputs = {0};
	AUTO_FREE char *token = report_token_path(options, batch);
	bool is_single_node = nodes_of(batch) <= 1, is_large = nodes_of(batch) > MAX_REPORTED_NODES;
	bool summarises = is_script(batch) && options->summarises;
	struct error error;

	if (!options->reports && !summarises)
		return;
	if (!is_large && !read_inputs(options, batch, path, &inputs))
		return;
	/* Only the last node to deliver goes on, by removing the token. */
	if (!is_single_node && ((!is_large && !has_every_task(&inputs, batch)) || unlink(token)))
		return;

	bool can_merge = !is_large && inputs.count <= MAX_SUMMARISED_PROFILES;
	bool has_steps = is_script(batch) && inputs.count > 1;
	AUTO_FINGERPRINT struct fingerprint *fingerprint =
		can_merge ? analyse(&inputs, &options->recorder, &error) : NULL;

	if (can_merge && !fingerprint)
		log_error(&error);
	/* The steps of a script have printed their own reports. */
	if (fingerprint && options->reports && !has_steps)
		report_text(fingerprint, NULL, stream);
	if (fingerprint && summarises) {
		fputc('\n', stream);
		report_efficiency(fingerprint, stream);
	}
	fputs("Profile   ", stream);
	point_to_report(options, batch, stream);
}
