#include <unistd.h>

#include "base/log.h"
#include "base/privileges.h"
#include "capture/live_helper.h"
#include "capture/symbols/helper.h"
#include "cli/recording.h"
#include "service/opted_in.h"
#include "service/step/protocol.h"
#include "service/step/step.h"
#include "service/user_folder.h"
#include "store/live/answering.h"

enum {
	OPTION_STEP = FIRST_OWN_OPTION,
	OPTION_OPTED_IN,
	OPTION_SALVAGE,
	OPTION_SUMMARY,
	OPTION_HELPER,
	OPTION_LIVE,
};

/* A script may change its folder between steps, but all of their profiles must go to one folder. */
static void record_step(const struct recording_request *request, bool summarises, char **command)
{
	const char *submitted = getenv("SLURM_SUBMIT_DIR");

	if (submitted && chdir(submitted))
		log_warning("this node has no folder '%s'", submitted);

	CLEANUP(batch_free) struct batch_job batch;

	batch_read_own(&batch);

	AUTO_FREE char *folder =
		user_folder_claim(request->options.output ?: command_profiles_pattern(), &batch);
	struct step_options options = {request->options, command, !request->quiet, summarises,
				       false};

	options.recorder.output = folder;
	step_record(&options, RECORDER_SOCKET, false);
}

static bool become_owner(const char *ids, struct error *error)
{
	char *rest;
	uid_t user = strtoul(ids, &rest, 10);

	return privileges_become(user, strtoul(rest + (*rest == ':'), NULL, 10)) ||
	       error_system(error, "cannot become user %u", user);
}

static int record(int count, char **arguments)
{
	static const struct option options[] = {
		RECORDING_OPTIONS,
		{"step", no_argument, NULL, OPTION_STEP},
		{"opted-in", required_argument, NULL, OPTION_OPTED_IN},
		{"salvage", no_argument, NULL, OPTION_SALVAGE},
		{"summary", no_argument, NULL, OPTION_SUMMARY},
		{HELPER_OPTION, no_argument, NULL, OPTION_HELPER},
		{LIVE_OPTION, required_argument, NULL, OPTION_LIVE},
		{0}};
	const struct command *command = &recorder_command;
	CLEANUP(recording_free) struct recording_request request = RECORDING_REQUEST_DEFAULTS;
	const char *spooled = NULL;
	bool summarises = false;
	struct error error;
	int role = 0;

	for (int option; (option = command_option(command, count, arguments, "+" RECORDING_LETTERS,
						  options)) != -1;) {
		if (option == OPTION_HELPER)
			return helper_run();
		if (option == OPTION_OPTED_IN && !become_owner(optarg, &error))
			return command_failed(command, &error);
		spooled = option == OPTION_LIVE ? optarg : spooled;
		summarises |= option == OPTION_SUMMARY;
		role = option >= OPTION_STEP && option <= OPTION_SALVAGE ? option : role;
		if (option < FIRST_OWN_OPTION)
			recording_take_option(command, &request, option);
	}
	if (spooled) {
		if (recording_prepare(&request, &error))
			answering_run(spooled, &request.user, &request.libraries);
		return STATUS_FAILED;
	}
	if (!role || request.user_name || (role == OPTION_STEP) != (optind < count) ||
	    (role == OPTION_OPTED_IN && !request.options.output))
		command_exit_usage(
			command,
			"only the daemon and the Slurm plug-in run this form of the command");
	if (!recording_prepare(&request, &error))
		return command_failed(command, &error);
	if (role == OPTION_OPTED_IN)
		return opted_in_record(&request.options, RECORDER_SOCKET, &error)
			       ? 0
			       : command_failed(command, &error);
	if (role == OPTION_STEP)
		record_step(&request, summarises, arguments + optind);
	else
		delivery_recover_abandoned();
	return 0;
}

const struct command recorder_command = {
	.name = "recorder",
	.help = "Usage: whorl recorder --salvage\n\n"
		"Delivers any of your profiles that a killed recorder left on this node to their\n"
		"folders. Its other forms are for whorl itself and its Slurm plug-in.\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = record,
};
