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
	shrink_command, recorder_command, doctor_command, export_command, files_command,
	functions_command, import_command, jobs_command, list_command, place_command,
	predict_command, report_command, run_command, size_command, survey_command, deploy_command,
	tune_command, govern_command, dispatch_command, scale_command;

/* For when whorl cannot go on: waits for the job, if there is one, and exits as it did. */
void run_outlive_job(void);

/* As getopt_long. Answers -h and --help, and exits at a mistake. */
int command_option(const struct command *command, int count, char **arguments, const char *letters,
		   const struct option *options);
enum format command_format(const struct command *command, const char *name);
/*
 * The format that --format names, or else the one of -o's extension, or else text. Either may be
 * NULL.
 */
enum format command_choose_format(const struct command *command, const char *name,
				  const char *output);
/* The default pattern for the folder of jobs' profiles. See output_folder. */
const char *command_profiles_pattern(void);
/* The part of that pattern that all users and jobs share, or the current folder. */
char *command_profiles_folder(void);
/* Returns `value`, which was parsed from the current option. Exits if it is not above 0. */
double command_positive(const struct command *command, double value, const char *example);
/*
 * Both parse the current option's value: as a whole number, which may be 0, and as a duration, by
 * default in seconds.
 */
size_t command_count(const struct command *command);
double command_duration(const struct command *command);
void command_check_metrics(const struct command *command, const char *address, const char *token);
/* The file that an operand names, where - is standard input. It may still be in a spool. */
const char *command_input(const char *operand);
/* The file that -o names, or NULL for standard output. Exits if that is the command's input. */
const char *command_output(const struct command *command, const char *output, const char *input);
/* The output gets no wider permissions than this input, or any input noted earlier. */
void command_note_source(const char *input);
/*
 * Call it after all inputs if the output has no names or paths. It then gets the default
 * permissions.
 */
void command_reveals_nothing(void);
/*
 * Opens that file, or standard output for NULL. It never truncates a profile. On failure it returns
 * NULL and sets errno.
 */
FILE *command_open(const char *output);
/* The same for a file that must not exist. */
FILE *command_open_new(const char *output);
void command_close(FILE **stream);
/* Flushes the stream that was opened for that file, and fails if it is NULL or lost anything. */
bool command_wrote(FILE *stream, const char *output, struct error *error);
/* Checks the output before long work begins. It leaves the file unchanged. */
bool command_can_write(const char *output, struct error *error);
/* Whether `typed` is close enough to be a typo for `name`, and the closest so far. */
bool command_is_nearer(const char *typed, const char *name, size_t *least);
__attribute__((noreturn, format(printf, 2, 3))) void
command_exit_usage(const struct command *command, const char *format, ...);
/* As command_exit_usage, for a mistake that has a remedy of its own. */
__attribute__((noreturn)) void command_exit_invalid(const struct command *command,
						    const struct error *error);
/* Prints the error and returns the command's failure status. */
int command_failed(const struct command *command, const struct error *error);
