#include "cli/job_choice.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/output.h"
#include "store/job_id.h"
#include "store/live/live_job.h"

/* Root does not know the job's user, and under %j a task's folder has the task's own id. */
static char *default_folder(const char *job)
{
	CLEANUP(job_id_free) struct job_id id = job_id_parse(job);
	const char *pattern = command_profiles_pattern(), *job_part = strstr(pattern, "%j");

	if (!strchr(pattern, '%'))
		return command_profiles_folder();

	AUTO_FREE char *exact = output_folder(pattern, id.stem);

	if (job_part ? file_is_folder(exact) : geteuid() != 0)
		return TAKE(exact);
	if (!geteuid() || !job_part)
		return command_profiles_folder();

	const char *slash = memrchr(pattern, '/', job_part - pattern);
	AUTO_FREE char *above =
		slash ? alloc_copy(pattern, slash + 1 - pattern) : alloc_string(".");

	return strchr(id.stem, '_') ? output_folder(above, NULL) : TAKE(exact);
}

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

	choice->default_folder = default_folder(choice->id);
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

	bool is_folder = strcmp(*choice->operands, "-") != 0 && file_is_folder(*choice->operands);

	/* What is made from a folder is private, as from a file that does not exist. */
	command_note_source(is_folder ? "" : *choice->operands);

	char *input = is_folder ? *choice->operands : (char *)command_input(*choice->operands);

	if (!(choice->id ? live_job_resolve(input, choice->id, &choice->whole, &choice->is_running,
					    error)
			 : job_profiles_resolve(&input, 1, NULL, &choice->whole, error)))
		return NULL;
	if (!choice->explains_scope)
		job_scope_note(&choice->whole.scope);
	return choice->whole.path;
}

void job_choice_forget(struct job_choice *choice)
{
	merged_profile_free(&choice->whole);
	choice->whole = (struct merged_profile){0};
}

void job_choice_free(struct job_choice *choice)
{
	merged_profile_free(&choice->whole);
	free(choice->default_folder);
}
