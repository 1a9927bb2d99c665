#include "control/scale/scale.h"

#include "cli/controlling.h"

static int run(int count, char **arguments)
{
	return controlling_run(&scale_command, count, arguments, scale);
}

/* clang-format off */
const struct command scale_command = {
	.name = "scale",
	.group = "Act",
	.summary = "add and drain workers for a task queue",
	.help = "Usage: whorl scale CONFIG [OPTION...]\n\n"
		"Simulates the queue for as long as a new worker takes to start. It adds workers\n"
		"for the tasks that would still be waiting, and drains workers that would be idle.\n"
		"It never kills a running task.\n\n"
		"Queue types:    work_queue (needs address), slurm (needs partition and nodes)\n"
		"Provider types: local, slurm, kubernetes (needs image), commands (needs start, stop)\n\n"
		CONTROLLING_HELP
		"\nExample:\n"
		"  printf '%s\\n' 'queue: {type: work_queue, address: 9123}' 'provider: local' \\\n"
		"      'max_workers: 8' >pool.yaml\n"
		"  whorl scale pool.yaml --dry-run --duration 1\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = run,
};
/* clang-format on */
