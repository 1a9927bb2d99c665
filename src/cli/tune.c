#include <errno.h>

#include "base/log.h"
#include "base/quantity.h"
#include "cli/deploying.h"
#include "deploy/runs/run_control.h"
#include "deploy/tune/tune.h"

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
	CLEANUP(deploying_free) struct deploying deploying = deploying_start(command);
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
		command_exit_usage(command, "name a file for the winner with -o");
	if (!deploying_leave_sudo(&error) || !deploying_load(&deploying, path, &error) ||
	    !command_can_write(request.output, &error))
		return command_failed(command, &error);
	request.wanted = deploying_request(&deploying);

	request.is_quiet = deploying.is_quiet;
	run_catch_interrupts();

	CLEANUP(tune_result_free) struct tune_result result;

	if (!tune_job(&request, &result, &error)) {
		log_error(&error);
		return error.number == EINTR ? STATUS_INTERRUPTED : STATUS_FAILED;
	}

	AUTO_JSON json_t *json =
		deploying.format == FORMAT_JSON ? tune_result_to_json(&result) : NULL;

	if (json)
		json_print(json, stdout);
	else
		tune_result_print(&result, stdout);
	if (!command_wrote(stdout, NULL, &error))
		return command_failed(command, &error);
	return tune_result_has_best(&result) ? 0 : STATUS_NOTHING_FITS;
}

const struct command tune_command = {
	.name = "tune",
	.group = "Act",
	.summary = "search for a job's fastest or cheapest configuration",
	.help = "Usage: whorl tune JOBFILE [--by GOAL] [--runs COUNT] [--time TIME] [-o JOBFILE] "
		"[OPTION...]\n\n"
		"Runs trials with the values that the job file lists under `tune`, and writes the\n"
		"best configuration to a new job file. To resume a search, repeat the command.\n\n"
		"      --by GOAL           what to minimize: time, energy or cost\n"
		"      --runs COUNT        the most trials to run\n"
		"      --time TIME         the most time for all trials, as in 4h; default unit: "
		"minutes\n"
		"      --seed NUMBER       break ties between configurations differently\n"
		"  -o, --output JOBFILE    where to write the best one; default: "
		"NAME.tuned.yaml\n" DEPLOYING_HELP "\nExample:\n"
		"  printf '%s\\n' 'steps: sleep ${pause}' 'parameters: {pause: 0.3}' \\\n"
		"      'tune: {parameters: {pause: [0.1, 0.3]}}' >nap.yaml\n"
		"  whorl tune nap.yaml --runs 3\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = tune,
};
