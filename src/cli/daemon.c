#include "service/daemon/daemon.h"

#include <math.h>

#include "base/quantity.h"
#include "capture/remote.h"
#include "cli/command.h"
#include "service/step/protocol.h"

#define MIN_BYTES (16 << 20)
#define MAX_BYTES 0x1p40

static void take_option(struct daemon_options *daemon, int option)
{
	const struct command *command = &daemon_command;

	if (option == 's')
		daemon->socket_path = optarg;
	else if (option == 'w')
		daemon->cgroup = optarg;
	else if (option == 'i')
		daemon->opted_in_folder = optarg;
	else if (option == 'l' && (daemon->opted_in_level = level_named(optarg)) == LEVEL_COUNT)
		command_exit_usage(command, "there is no level '%s'; write light, default or trace",
				   optarg);
	else if (option == 'r')
		daemon->max_recordings =
			command_positive(command, floor(quantity_count(optarg)), "64");
	else if (option == 'b')
		daemon->max_bytes =
			command_positive(command, quantity_bytes(optarg, 1 << 20), "512M");
	else if (option == 'm')
		daemon->metrics_address = optarg;
	else if (option == 't')
		daemon->token_path = optarg;
	else if (option == 'e')
		daemon->otlp_url = optarg;
	else if (option == 'v')
		daemon->otlp_interval_s =
			command_positive(command, quantity_seconds(optarg, 1), "15s");
	else if (option == 'x')
		daemon->off_switch = optarg;
}

static int serve(int count, char **arguments)
{
	static const struct option options[] = {
		{"socket", required_argument, NULL, 's'},
		{"within", required_argument, NULL, 'w'},
		{"opt-in", required_argument, NULL, 'i'},
		{"opt-in-level", required_argument, NULL, 'l'},
		{"max-recordings", required_argument, NULL, 'r'},
		{"max-memory", required_argument, NULL, 'b'},
		{"metrics", required_argument, NULL, 'm'},
		{"token", required_argument, NULL, 't'},
		{"otlp", required_argument, NULL, 'e'},
		{"otlp-interval", required_argument, NULL, 'v'},
		{"off-switch", required_argument, NULL, 'x'},
		{0},
	};
	const struct command *command = &daemon_command;
	struct daemon_options daemon = {.socket_path = remote_socket_path(),
					.off_switch = DEFAULT_OFF_SWITCH,
					.opted_in_level = LEVEL_DEFAULT,
					.max_recordings = 256,
					.max_bytes = 512 << 20,
					.otlp_interval_s = 15};
	struct error error = {0};

	for (int option; (option = command_option(command, count, arguments, "", options)) != -1;)
		take_option(&daemon, option);
	if (optind < count)
		command_exit_usage(command, "unexpected argument '%s'", arguments[optind]);
	command_check_metrics(command, daemon.metrics_address, daemon.token_path);
	if (daemon.max_bytes < MIN_BYTES || daemon.max_bytes > MAX_BYTES)
		command_exit_usage(command, "--max-memory must be from 16M to 1T");
	if (daemon.opted_in_folder && *daemon.opted_in_folder != '/')
		command_exit_usage(command, "--opt-in needs an absolute path");
	return daemon_serve(&daemon, &error) ? 0 : command_failed(command, &error);
}

/* clang-format off */
const struct command daemon_command = {
	.name = "daemon",
	.group = "Observe",
	.summary = "let ordinary users record their own jobs on this node",
	.help = "Usage: whorl daemon [--socket PATH] [--within CGROUP] [OPTION...]\n\n"
		"Loads the probes once, and serves `whorl run` and `whorl attach` for every user.\n\n"
		"      --socket PATH         listen here, not at WHORL_SOCKET or " DEFAULT_SOCKET "\n"
		"      --within CGROUP       serve only the processes in this cgroup (v2)\n"
		"      --max-recordings N    simultaneous recordings for each user (default 256)\n"
		"      --max-memory SIZE     daemon memory for each user (default 512M)\n"
		"      --opt-in DIR          record processes with WHORL=1 into DIR; %u is the user\n"
		"      --opt-in-level LEVEL  their level: light, default or trace\n"
		"      --metrics [ADDR:]PORT serve Prometheus metrics; ADDR defaults to loopback\n"
		"      --token FILE          the scraper's bearer token; created if it is missing\n"
		"      --otlp URL            send the same metrics to this OTLP/HTTP endpoint\n"
		"      --otlp-interval TIME  how often to send them (default 15s)\n"
		"      --off-switch FILE     record nothing while FILE exists (" DEFAULT_OFF_SWITCH ")\n\n"
		"Example:\n  sudo whorl daemon --metrics 9476 --token /var/lib/whorl/token\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = serve,
};
/* clang-format on */
