/* The options, loading and output that `predict`, `place` and `report` share. */
#pragma once

#include "cli/command.h"
#include "plan/predictor.h"

/* clang-format off */
#define PLANNING_OPTIONS \
	{"to", required_argument, NULL, 't'}, \
	{"from", required_argument, NULL, 'F'}, \
	{"observed", required_argument, NULL, 'b'}, \
	{"fill", no_argument, NULL, 'l'}, \
	{"storage", required_argument, NULL, 'p'}, \
	{"name", required_argument, NULL, 'N'}, \
	{"rebuilt", no_argument, NULL, 'r'}, \
	{"format", required_argument, NULL, 'f'}, \
	{"output", required_argument, NULL, 'o'}
/* clang-format on */

#define PLANNING_HELP                                                                              \
	"      --from TARGET       the machine that the run was recorded on\n"                     \
	"      --name PATTERN      use only the runs with that name or id\n"                       \
	"      --observed RUNS     calibrate with jobs that ran on both machines\n"                \
	"      --fill              scale the number of ranks with the target's cores\n"            \
	"      --storage PATH      where the job's files would be on the target\n"                 \
	"      --rebuilt           ignore architecture and instruction sets\n"                     \
	"      --format json       print all figures as JSON\n"                                    \
	"  -o, --output FILE       write to FILE instead of standard output\n"

struct planning {
	const struct command *command;
	ARRAY(const char *) to, observed;
	const char *from, *output, *name, *format_name;
	enum format format;
	struct predictor predictor;
};

/* Returns whether the option is one of PLANNING_OPTIONS. */
bool planning_option(struct planning *planning, int option);
/* Whether the pattern of --name, which may be NULL, selects that run. */
bool planning_is_named(const char *pattern, const struct fingerprint *fingerprint);
/* Gives each fingerprint in the files that the operands name to `visit`. */
bool planning_visit_runs(struct planning *planning, int count, char **arguments,
			 fingerprint_visitor *visit, void *context, struct error *error);
/* Reads the targets, the observed runs and the operands, and prepares the predictor. */
bool planning_load(struct planning *planning, int count, char **arguments, struct error *error);
/* The same, for a run that has been read. */
bool planning_load_one(struct planning *planning, const struct fingerprint *fingerprint,
		       struct error *error);
/* Writes `result`, a pointer, with whichever of the two functions the format calls for. */
#define planning_write(planning, result, to_json, report, error)                                   \
	({                                                                                         \
		CLEANUP(command_close) FILE *stream = command_open((planning)->output);            \
		AUTO_JSON json_t *json =                                                           \
			(planning)->format == FORMAT_JSON ? to_json(result) : NULL;                \
		if (stream && json)                                                                \
			json_print(json, stream);                                                  \
		else if (stream)                                                                   \
			report(result, stream);                                                    \
		command_wrote(stream, (planning)->output, error);                                  \
	})
void planning_free(struct planning *planning);
