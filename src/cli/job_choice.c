#include "cli/job_choice.h"

#include <string.h>
#include <unistd.h>

#include "capture/output.h"

void job_choice_take_operands(struct job_choice *choice, const struct command *command, int count,
			      char **arguments)
{
	choice->operands = arguments + optind;
	choice->count = count - optind;
	if (choice->count)
		return;
	if (!choice->id)
		command_exit_usage(
			command,
			"name a profile or a folder with one job's profiles, or give --job");

	AUTO_FREE char *job = alloc_copy(choice->id, strcspn(choice->id, "."));
	bool is_here = !getenv("WHORL_PROFILES") && access(command_profiles_pattern(), F_OK);

	choice->default_folder =
		is_here ? alloc_string(".") : output_folder(command_profiles_pattern(), job);
	choice->operands = &choice->default_folder;
	choice->count = 1;
}

const char *job_choice_resolve(struct job_choice *choice, const struct command *command, int count,
			       char **arguments, struct error *error)
{
	if (!choice->count)
		job_choice_take_operands(choice, command, count, arguments);
	if (choice->count > 1)
		command_exit_usage(command,
				   "name only one profile, or the folder with a job's profiles");
	command_note_source(*choice->operands);
	return job_profiles_resolve((char *[]){(char *)command_input(*choice->operands)}, 1,
				    choice->id, &choice->whole, error)
		       ? choice->whole.path
		       : NULL;
}

void job_choice_free(struct job_choice *choice)
{
	merged_profile_free(&choice->whole);
	free(choice->default_folder);
}
