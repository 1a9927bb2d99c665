/* Selects one job for a command: by a profile, a folder, or --job. */
#pragma once

#include "cli/command.h"
#include "store/job_profiles.h"

/* clang-format off */
#define JOB_OPTION {"job", required_argument, NULL, 'j'}
/* clang-format on */
#define JOB_HELP "      --job ID        pick job ID or ID.STEP from the folder or WHORL_PROFILES\n"

struct job_choice {
	const char *id;
	bool explains_scope; /* the command itself says which task or attempt it shows */
	char **operands;
	int count;
	char *default_folder;
	struct merged_profile whole;
	bool is_running; /* `whole` has snapshots of recordings that go on */
};

/* Takes the operands, or the default folder if there are none. Exits if nothing names a job. */
void job_choice_take_operands(struct job_choice *choice, const struct command *command, int count,
			      char **arguments);
/* Takes one operand, and returns a file that exists until job_choice_free(). */
const char *job_choice_resolve(struct job_choice *choice, const struct command *command, int count,
			       char **arguments, struct error *error);
/* Removes that file, so that the job can be resolved again. */
void job_choice_forget(struct job_choice *choice);
void job_choice_free(struct job_choice *choice);
