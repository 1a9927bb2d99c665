#include "cli/controlling.h"

#include <string.h>
#include <unistd.h>

int controlling_run(const struct command *command, int count, char **arguments,
		    bool (*control)(const struct control_options *options, struct error *error))
{
	static const struct option known[] = {
		{"dry-run", no_argument, NULL, 'n'},
		{"duration", required_argument, NULL, 'd'},
		{"format", required_argument, NULL, 'f'},
		{"state", required_argument, NULL, 's'},
		{"metrics", required_argument, NULL, 'm'},
		{"token", required_argument, NULL, 't'},
		{0},
	};
	struct control_context context = {clock_read_ns, .log = STDOUT_FILENO};
	struct control_options options = {.duration_s = INFINITY, .context = &context};
	struct error error = {0};

	for (int option; (option = command_option(command, count, arguments, "", known)) != -1;) {
		if (option == 'n')
			context.is_dry_run = true;
		else if (option == 'd')
			options.duration_s = command_duration(command);
		else if (option == 'f')
			context.logs_json = command_format(command, optarg) == FORMAT_JSON;
		else if (option == 's')
			options.state_folder = optarg;
		else
			*(option == 'm' ? &options.metrics_address : &options.token_path) = optarg;
	}
	if (optind != count - 1)
		command_exit_usage(command, "name one config file");
	command_check_metrics(command, options.metrics_address, options.token_path);
	options.config = command_input(arguments[optind]);

	AUTO_FREE char *default_folder = alloc_printf(
		"%s%s/%s/%s", geteuid() ? getenv("HOME") ?: "" : "",
		geteuid() ? USER_STATE_ROOT : STATE_ROOT, command->name, basename(options.config));

	options.state_folder = options.state_folder ?: default_folder;
	return control(&options, &error) ? 0 : command_failed(command, &error);
}
