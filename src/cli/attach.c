#include "capture/attach.h"

#include <math.h>

#include "cli/recording.h"

enum {
	OPTION_PID = FIRST_OWN_OPTION + ATTACH_PROCESS,
	OPTION_CGROUP = FIRST_OWN_OPTION + ATTACH_CGROUP,
	OPTION_CONTAINER = FIRST_OWN_OPTION + ATTACH_CONTAINER,
	OPTION_DURATION,
	OPTION_JOB,
};

static void name_target(struct attach_target *target, enum attach_kind kind, const char *name)
{
	if (target->name)
		command_exit_usage(&attach_command, "name only one process, cgroup or container");
	target->kind = kind;
	target->name = name;
}

static int attach(int count, char **arguments)
{
	static const struct option options[] = {
		RECORDING_OPTIONS,
		{"pid", required_argument, NULL, OPTION_PID},
		{"cgroup", required_argument, NULL, OPTION_CGROUP},
		{"container", required_argument, NULL, OPTION_CONTAINER},
		{"duration", required_argument, NULL, OPTION_DURATION},
		{"job", required_argument, NULL, OPTION_JOB},
		{0},
	};
	CLEANUP(recording_free) struct recording_request request = RECORDING_REQUEST_DEFAULTS;
	struct attach_target target = {.duration_s = INFINITY};
	struct error error;

	for (int option; (option = command_option(&attach_command, count, arguments,
						  RECORDING_LETTERS, options)) != -1;) {
		if (option == OPTION_JOB)
			command_exit_usage(
				&attach_command,
				"to see a running batch job, use `whorl report --job ID`");
		else if (option == OPTION_DURATION)
			target.duration_s = command_duration(&attach_command);
		else if (option >= FIRST_OWN_OPTION)
			name_target(&target, option - FIRST_OWN_OPTION, optarg);
		else
			recording_take_option(&attach_command, &request, option);
	}
	for (; optind < count; optind++)
		name_target(&target, ATTACH_PROCESS, arguments[optind]);
	if (!target.name)
		command_exit_usage(&attach_command, "there is nothing to attach to");
	if (!recording_prepare(&request, &error) || !recording_open(&request, &error) ||
	    !capture_attach(&request.options, &target, &error) ||
	    !recording_deliver(&request, stderr, &error))
		return command_failed(&attach_command, &error);
	return 0;
}

const struct command attach_command = {
	.name = "attach",
	.group = "Observe",
	.summary = "record a process, cgroup or container that is already running",
	.help = "Usage: whorl attach [OPTION...] PID | --cgroup PATH | --container NAME\n\n"
		"Records until the job ends, the duration is over, or you press Ctrl-C. The job\n"
		"keeps running. The report is printed on standard error. For a batch job that is\n"
		"being recorded already, use `whorl report --job ID` instead.\n\n"
		"      --pid PID       a process and its descendants; the same as a bare PID\n"
		"      --cgroup PATH   every process in a cgroup and below it\n"
		"      --container NAME  a Docker or Podman container, by name or id\n"
		"      --duration TIME   stop after this long: 30, 2.5s, 10m or 1h\n" RECORDING_HELP
		"      --user NAME     who owns the profile; under sudo it is you by default\n\n"
		"Example:\n  sleep 2 & sudo whorl attach $!\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = attach,
};
