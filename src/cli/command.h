/* The commands. A new one is a file, a name below, and a row in main.c. */
#pragma once

#include <getopt.h>
#include <stdio.h>

#include "base/error.h"
#include "report/format.h"

#define STATUS_FAILED 1
#define STATUS_USAGE 2
/* Of `whorl run`, whose other statuses are the job's. */
#define STATUS_OWN_FAILURE 125

struct command {
	const char *name, *group, *summary; /* one without a group is not listed */
	const char *help;		    /* starts with the usage line */
	int failure_status, usage_status;
	bool has_csv, has_html;
	/* The arguments start with the command's name. Returns the exit status. */
	int (*run)(int count, char **arguments);
};

extern const struct command attach_command, compare_command, daemon_command, merge_command,
	recorder_command, doctor_command, export_command, files_command, import_command,
	list_command, place_command, predict_command, report_command, run_command, size_command,
	survey_command, deploy_command, tune_command, govern_command, dispatch_command,
	scale_command;

/* For when whorl cannot go on: waits for the job, if there is one, and exits as it did. */
void run_outlive_job(void);

/* As getopt_long. Answers -h and --help, and exits at a mistake. */
int command_option(const struct command *command, int count, char **arguments, const char *letters,
		   const struct option *options);
enum format command_format(const struct command *command, const char *name);
/* That of --format; or else the one that -o is named for, or text. Either may be NULL. */
enum format command_choose_format(const struct command *command, const char *name,
				  const char *output);
/* Where jobs' profiles go when nothing else says so; see delivery_folder. */
const char *command_profiles_pattern(void);
/* Passes on what was read from the current option's value, or exits if that is not above 0. */
double command_positive(const struct command *command, double value, const char *example);
/* The current option's value: a whole number, which may be 0; a time, of seconds if it has no unit.
 */
size_t command_count(const struct command *command);
double command_duration(const struct command *command);
void command_check_metrics(const struct command *command, const char *address, const char *token);
/* The file that an operand names, where - is standard input. It may still be in a spool. */
const char *command_input(const char *operand);
/* The file that -o names, or NULL for standard output. Exits if that is the command's input. */
const char *command_output(const struct command *command, const char *output, const char *input);
/* The output gets no wider rights than this input has, or any that was given above. */
void command_note_source(const char *input);
/* After all inputs: the output has no names or paths, and gets the usual rights. */
void command_reveals_nothing(void);
/* That file, or standard output for NULL. It gives NULL with errno, and never empties a profile. */
FILE *command_open(const char *output);
/* The same for a file that must not exist. */
FILE *command_open_new(const char *output);
void command_close(FILE **stream);
/* Flushes the stream that was opened for that file, and fails if it is NULL or lost anything. */
bool command_wrote(FILE *stream, const char *output, struct error *error);
/* To ask before long work. It leaves the file as it is. */
bool command_can_write(const char *output, struct error *error);
/* Whether `typed` is near enough to be a slip for `name`, and the nearest so far. */
bool command_is_nearer(const char *typed, const char *name, size_t *least);
__attribute__((noreturn, format(printf, 2, 3))) void command_misused(const struct command *command,
								     const char *format, ...);
/* As command_misused, for a mistake that has a remedy of its own. */
__attribute__((noreturn)) void command_refused(const struct command *command,
					       const struct error *error);
/* Prints the error and returns the command's failure status. */
int command_failed(const struct command *command, const struct error *error);
