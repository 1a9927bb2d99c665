#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "model/profile.h"

static const struct command *const commands[] = {
	&run_command,	  &attach_command,    &daemon_command, &survey_command,	 &doctor_command,
	&report_command,  &functions_command, &files_command,  &compare_command, &jobs_command,
	&list_command,	  &merge_command,     &shrink_command, &import_command,	 &export_command,
	&predict_command, &place_command,     &size_command,   &deploy_command,	 &tune_command,
	&govern_command,  &dispatch_command,  &scale_command,  &recorder_command};
static const struct command *chosen;

static void print_help(FILE *stream)
{
	fputs("Usage: whorl COMMAND [OPTION...]\n\n"
	      "whorl shows where a job's time goes, in any container, without changing the job.\n",
	      stream);
	for (size_t i = 0; i < COUNT_OF(commands) && commands[i]->group; i++) {
		if (!i || strcmp(commands[i]->group, commands[i - 1]->group) != 0)
			fprintf(stream, "\n%s\n", commands[i]->group);
		fprintf(stream, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
	}
	fputs("\n"
	      "Start with:  sudo whorl run -- PROGRAM [ARGUMENT...]\n"
	      "`whorl COMMAND --help` describes a command. `whorl --version` prints the version.\n",
	      stream);
}

static const struct command *command_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (!strcmp(name, commands[i]->name))
			return commands[i];
	return NULL;
}

static int refuse(const char *name)
{
	struct error error;
	size_t least = SIZE_MAX;

	error_set(&error, "there is no %s '%s'", *name == '-' ? "option" : "command", name);
	error_remedy(&error,
		     "To record a program, use `whorl run -- PROGRAM`. See `whorl --help`.");
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (command_is_nearer(name, commands[i]->name, &least))
			error_remedy(&error, "Did you mean `whorl %s`?", commands[i]->name);
	log_error(&error);
	return STATUS_USAGE;
}

/* Leaving early would make a scheduler end the job. */
static void run_out_of_memory(void)
{
	fputs("whorl: out of memory\n", stderr);
	if (chosen == &run_command)
		run_outlive_job();
	_exit(chosen ? chosen->failure_status : STATUS_FAILED);
}

int main(int count, char **arguments)
{
	const char *name = count > 1 ? arguments[1] : NULL;

	alloc_on_failure(run_out_of_memory);
	profile_configure_sqlite();
	opterr = 0;
	if (count == 3 && !strcmp(name, "help") && command_named(arguments[2]))
		return fputs(command_named(arguments[2])->help, stdout) == EOF;
	if (!name || text_is_in(name, NAME_LIST("-h", "--help", "help"))) {
		print_help(name ? stdout : stderr);
		return name ? 0 : STATUS_USAGE;
	}
	if (!strcmp(name, "--version"))
		return puts("whorl " WHORL_VERSION) == EOF;
	chosen = command_named(name);
	return chosen ? chosen->run(count - 1, arguments + 1) : refuse(name);
}
