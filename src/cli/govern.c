#include "control/govern/govern.h"

#include "cli/controlling.h"

static int run(int count, char **arguments)
{
	return controlling_run(&govern_command, count, arguments, govern);
}

/* clang-format off */
const struct command govern_command = {
	.name = "govern",
	.group = "Act",
	.summary = "set CPU quotas to meet goals, and fill the spare cores",
	.help = "Usage: whorl govern CONFIG [OPTION...]\n\n"
		"Sets the CPU quota of each container in the config so that it meets its response\n"
		"time or deadline, and runs best-effort jobs on the spare cores. It logs each\n"
		"decision, reloads the config at SIGHUP, and restores every limit when it ends.\n\n"
		CONTROLLING_HELP
		"\nExample:\n"
		"  echo 'containers: {container: web, response_time: 25ms}' >node.yaml\n"
		"  sudo whorl govern node.yaml --dry-run --duration 1\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = run,
};
/* clang-format on */
