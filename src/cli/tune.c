#include <errno.h>

#include "base/log.h"
#include "base/quantity.h"
#include "cli/deploying.h"
#include "deploy/submit.h"
#include "deploy/tune/tune.h"
#include "report/deployment.h"

static bool has_result(const json_t *result)
{
	each_item (range, json_at(result, "ranges"))
		if (!json_at(range, "best"))
			return false;
	return json_at(result, "ranges") || json_at(result, "best");
}

static int tune(int count, char **arguments)
{
	static const struct option options[] = {
		DEPLOYING_OPTIONS,
		{"by", required_argument, NULL, 'y'},
		{"runs", required_argument, NULL, 'r'},
		{"time", required_argument, NULL, 't'},
		{"seed", required_argument, NULL, 'e'},
		{"output", required_argument, NULL, 'o'},
		{0},
	};
	const struct command *command = &tune_command;
	CLEANUP(deploying_free) struct deploying deploying = {.command = command};
	struct tune_request request = {.runs = NAN, .time_s = NAN};
	struct error error;

	for (int option;
	     (option = command_option(command, count, arguments, "o:q", options)) != -1;) {
		if (option == 'r')
			request.runs =
				command_positive(command, floor(quantity_number(optarg)), "20");
		else if (option == 't')
			request.time_s = command_positive(command, quantity_seconds(optarg, 60),
							  "4:00:00 or 4h");
		else if (option == 'e')
			request.seed =
				fmin(command_positive(command, quantity_number(optarg), "7"), 1e9) *
				1e6;
		else if (!deploying_option(&deploying, option))
			*(option == 'y' ? &request.objective : &request.output) = optarg;
	}

	const char *path = deploying_operand(&deploying, count, arguments);

	if (request.output && !command_output(command, request.output, path))
		command_misused(command, "name a file for the winner with -o");
	if (!deploying_leave_sudo(&error) || !deploying_load(&deploying, path, &error) ||
	    !command_can_write(request.output, &error))
		return command_failed(command, &error);
	request.wanted = deploying_wanted(&deploying);
	request.settings = &deploying.settings;
	request.is_quiet = deploying.is_quiet;
	submit_catch_interrupts();

	AUTO_JSON json_t *result = tune_job(&request, &error);

	if (!result) {
		log_error(&error);
		return error.number == EINTR ? STATUS_INTERRUPTED : STATUS_FAILED;
	}
	if (deploying.format == FORMAT_JSON)
		json_print(result, stdout);
	else
		report_tuning(result, stdout);
	if (!command_wrote(stdout, NULL, &error))
		return command_failed(command, &error);
	return has_result(result) ? 0 : STATUS_NOTHING_FITS;
}

const struct command tune_command = {
	.name = "tune",
	.group = "Act",
	.summary = "search a job's options for the quickest or cheapest",
	.help = "Usage: whorl tune JOBFILE [--by GOAL] [--runs COUNT] [--time TIME] [-o JOBFILE] "
		"[OPTION...]\n\n"
		"Tries the options that the job file lists under `tune`, and writes the winner\n"
		"into a new job file. The same command goes on with a search that was "
		"interrupted.\n\n"
		"      --by GOAL           time, energy or cost\n"
		"      --runs COUNT        at most so many trials\n"
		"      --time TIME         of all trials together, as in 4h; a bare number is "
		"minutes\n"
		"      --seed NUMBER       another order among options that look alike\n"
		"  -o, --output JOBFILE    for the winner, instead of "
		"NAME.tuned.yaml\n" DEPLOYING_HELP "\nExample:\n"
		"  printf '%s\\n' 'steps: sleep ${pause}' 'parameters: {pause: 0.3}' \\\n"
		"      'tune: {parameters: {pause: [0.1, 0.3]}}' >nap.yaml\n"
		"  whorl tune nap.yaml --runs 3\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = tune,
};
