#include "control/dispatch/dispatch.h"

#include "cli/controlling.h"

static int run(int count, char **arguments)
{
	return controlling_run(&dispatch_command, count, arguments, dispatch);
}

/* clang-format off */
const struct command dispatch_command = {
	.name = "dispatch",
	.group = "Act",
	.summary = "route HTTP requests to GPUs or CPUs to meet their goals",
	.help = "Usage: whorl dispatch CONFIG [OPTION...]\n\n"
		"Runs an HTTP proxy with a queue for each application. A shared fast device, such\n"
		"as a GPU, serves the application that is most at risk of missing its response\n"
		"time, and CPU back ends serve the rest. If a CPU back end names its container,\n"
		"whorl also sets its CPU quota. A dry run serves requests, but sets no quota.\n\n"
		CONTROLLING_HELP
		"\nExample:\n"
		"  printf '%s\\n' 'listen: 8080' 'applications:' \\\n"
		"      '  {name: label, response_time: 200ms, cpu: 9001, fast: 9002}' >proxy.yaml\n"
		"  whorl dispatch proxy.yaml --duration 1\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = run,
};
/* clang-format on */
