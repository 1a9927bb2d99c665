#include "capture/trial.h"
#include "cli/command.h"
#include "report/checks.h"

static json_t *describe(const struct trial *trial)
{
	json_t *checks = json_array();

	for (size_t i = 0; i < COUNT_OF(trial->results); i++) {
		const struct trial_result *result = &trial->results[i];
		const struct error *problem = result->works ? NULL : &result->problem;

		json_array_append_new(
			checks,
			json_pack("{s:s, s:s, s:b, s:o, s:o}", "name", result->name, "gives",
				  result->gives, "works", result->works, "problem",
				  json_text(problem ? problem->cause : NULL), "remedy",
				  json_text(problem && *problem->remedy ? problem->remedy : NULL)));
	}
	return json_pack("{s:s, s:b, s:o}", "mode", trial->has_probes ? "ebpf" : "proc",
			 "uses_daemon", trial->uses_daemon, "checks", checks);
}

static int doctor(int count, char **arguments)
{
	static const struct option options[] = {{"format", required_argument, NULL, 'f'}, {0}};
	enum format format = FORMAT_TEXT;
	struct trial trial;
	struct error error;

	while (command_option(&doctor_command, count, arguments, "", options) != -1)
		format = command_format(&doctor_command, optarg);
	if (optind < count)
		command_misused(&doctor_command, "'%s' is one word too many", arguments[optind]);
	trial_run(&trial);

	AUTO_JSON json_t *checks = describe(&trial);

	if (format == FORMAT_JSON)
		json_print(checks, stdout);
	else
		report_checks(checks, stdout);
	return command_wrote(stdout, NULL, &error) ? 0 : command_failed(&doctor_command, &error);
}

const struct command doctor_command = {
	.name = "doctor",
	.group = "Observe",
	.summary = "list what this machine can measure, and how to get the rest",
	.help = "Usage: whorl doctor [--format text|json]\n\n"
		"Tries each hook on a small job of its own, and looks for each kind of counter.\n"
		"Run it as you would run the job: with sudo or without.\n\n"
		"Example:\n  sudo whorl doctor\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = doctor,
};
