#include "cli/command.h"
#include "report/checks.h"

static int doctor(int count, char **arguments)
{
	static const struct option options[] = {{"format", required_argument, NULL, 'f'}, {0}};
	enum format format = FORMAT_TEXT;
	struct selftest selftest;
	struct error error;

	while (command_option(&doctor_command, count, arguments, "", options) != -1)
		format = command_format(&doctor_command, optarg);
	if (optind < count)
		command_exit_usage(&doctor_command, "unexpected argument '%s'", arguments[optind]);
	selftest_run(&selftest);
	report_checks(&selftest, format, stdout);
	return command_wrote(stdout, NULL, &error) ? 0 : command_failed(&doctor_command, &error);
}

const struct command doctor_command = {
	.name = "doctor",
	.group = "Observe",
	.summary = "list what this machine can measure, and how to get the rest",
	.help = "Usage: whorl doctor [--format text|json]\n\n"
		"Tests each eBPF hook on a small job, and checks which counters are available.\n"
		"Run it as you would run the job: with sudo or without.\n\n"
		"Example:\n  sudo whorl doctor\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = doctor,
};
