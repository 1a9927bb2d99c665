/* What `run` and `attach` have in common: their options, and the report at the end. */
#pragma once

#include "capture/recorder.h"
#include "cli/command.h"

enum {
	OPTION_LIGHT = 256,
	OPTION_TRACE,
	OPTION_USER,
	OPTION_NAME,
	FIRST_OWN_OPTION,
};

#define RECORDING_LETTERS "o:q"
/* clang-format off */
#define RECORDING_OPTIONS \
	{"output", required_argument, NULL, 'o'}, \
	{"quiet", no_argument, NULL, 'q'}, \
	{"light", no_argument, NULL, OPTION_LIGHT}, \
	{"trace", no_argument, NULL, OPTION_TRACE}, \
	{"name", required_argument, NULL, OPTION_NAME}, \
	{"user", required_argument, NULL, OPTION_USER}
/* clang-format on */

#define RECORDING_HELP                                                                             \
	"  -o, --output PATH   the profile to write, or DIR/ to name it by job, step and node\n"   \
	"  -q, --quiet         print no report\n"                                                  \
	"      --light         do not hook system calls; file access is then not counted\n"        \
	"      --trace         also store each file call, for `whorl export`\n"                    \
	"      --name NAME     what to call the job; `whorl size` groups runs by it\n"

struct recording_request {
	struct recorder_options options;
	const char *user_name;
	bool quiet;
	struct user user;
	struct libraries libraries;
	struct delivery delivery;
};

#define RECORDING_REQUEST_DEFAULTS ((struct recording_request){.options.level = LEVEL_DEFAULT})

void recording_take_option(const struct command *command, struct recording_request *request,
			   int option);
bool recording_prepare(struct recording_request *request, struct error *error);
/* Fails if the profile could not go where -o says. */
bool recording_open(struct recording_request *request, struct error *error);
/* Takes the finished profile from the spool to that place, and prints the report. */
bool recording_deliver(const struct recording_request *request, FILE *stream, struct error *error);
void recording_free(struct recording_request *request);
