#include "model/merge/merge.h"

#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/units.h"
#include "capture/output.h"
#include "cli/job_choice.h"
#include "deploy/description.h"
#include "store/finalize.h"

static const struct user self;

static void print_outcome(const char *path, size_t count)
{
	CLEANUP(merge_inputs_free) merge_input_list merged = {0};
	struct error ignored;
	const struct words *missing = merge_input_read(&merged, path, &ignored)
					      ? profile_words(merged.items->head, "missing_nodes")
					      : NULL;

	if (missing)
		words_each (node, missing)
			log_warning("there is no profile from node %s", node);
	fprintf(stderr, "Merged %zu profile%s.\n", count, PLURAL(count));
}

static void warn_of_several_jobs(const merge_input_list *inputs)
{
	array_each (input, inputs) {
		if (merge_inputs_agree(input, inputs->items, "job_id"))
			continue;
		log_warning("'%s' and '%s' belong to different jobs", inputs->items->path,
			    input->path);
		return;
	}
}

static bool write_merged(merge_input_list *inputs, const char *named, struct error *error)
{
	CLEANUP(libraries_free) struct libraries libraries = {0};
	CLEANUP(output_free) struct output output = {0};
	AUTO_FREE char *temporary = NULL, *path = NULL;

	if (!libraries_load(&libraries, error) || !output_choose(&output, named, error))
		return false;

	int file = output_begin(&output, &temporary);

	if (file < 0)
		return error_system(error, "cannot write the profile '%s'", named);
	close(file);

	const char *described = getenv(DESCRIPTION_VARIABLE);
	CLEANUP(description_free) struct deployed_job deployed = {0};

	if (described)
		deployed = description_read(described);
	if (merge_profiles(inputs, described ? &deployed : NULL, MERGED_STACK_LIMITS, temporary,
			   named, error)) {
		finalize_quietly(temporary, &self, &libraries);
		path = output_settle(&output, temporary);
		if (!path)
			error_system(error, "cannot rename the merged profile to '%s'", named);
	}
	if (path)
		print_outcome(path, inputs->count);
	else
		unlink(temporary);
	return path;
}

static int merge(int count, char **arguments)
{
	static const struct option options[] = {
		{"output", required_argument, NULL, 'o'}, JOB_OPTION, {0}};
	const struct command *command = &merge_command;
	CLEANUP(job_choice_free) struct job_choice choice = {0};
	CLEANUP(merge_inputs_free) merge_input_list inputs = {0};
	const char *output = NULL;
	struct error error;

	for (int option; (option = command_option(command, count, arguments, "o:", options)) != -1;)
		*(option == 'o' ? &output : &choice.id) = optarg;
	job_choice_take_operands(&choice, command, count, arguments);
	if (!output || output_is_folder(output) || !strcmp(output, "-"))
		command_exit_usage(command, "name the file to write with -o");
	for (int i = 0; i < choice.count; i++)
		choice.operands[i] = (char *)command_input(choice.operands[i]);
	if (!job_profiles_find(choice.operands, choice.count, choice.id, &inputs, &error))
		return command_failed(command, &error);
	array_each (input, &inputs)
		command_output(command, output, input->path);
	warn_of_several_jobs(&inputs);
	return write_merged(&inputs, output, &error) ? 0 : command_failed(command, &error);
}

const struct command merge_command = {
	.name = "merge",
	.group = "Understand",
	.summary = "join the profiles of a job's nodes and steps into one",
	.help = "Usage: whorl merge PROFILE... | DIR [--job ID] -o PROFILE\n\n"
		"Joins ranks, traffic and files across nodes, corrects for clock skew, and warns\n"
		"of missing nodes. `whorl report DIR` does the same without writing a "
		"profile.\n\n" JOB_HELP "  -o, --output FILE   the profile to write\n\n"
		"Example:\n  whorl run -q -o nodes/ -- sleep 0.1; whorl merge nodes -o job.whorl\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = merge,
};
