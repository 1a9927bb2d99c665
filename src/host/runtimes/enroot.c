/* Enroot, which is a script for bash, and Pyxis, which puts Slurm's tasks into its containers. */
#include <string.h>

#include "base/file.h"
#include "host/mounts.h"
#include "host/runtimes/runtime.h"

/* The word `start` or `exec`. Its other commands start no container, and are ordinary jobs. */
static const char *command_of(const struct words *arguments)
{
	for (int i = 1; i <= 2; i++) {
		const char *script = words_at(arguments, i);
		const char *command = words_after(arguments, script);

		if (script && !strcmp(basename(script), "enroot"))
			return text_is_in(command, NAME_LIST("start", "exec")) ? command : NULL;
	}
	return NULL;
}

static bool enroot_owns(const struct process_facts *process)
{
	return text_is_in(process->program, NAME_LIST("bash", "env")) &&
	       (command_of(&process->arguments) ||
		words_find(&process->arguments, "runtime::_start \"$@\""));
}

/* Without a target, the same program only makes the namespaces in which the script goes on. */
static bool enroot_starts(const struct process_facts *process)
{
	return !strcmp(process->program, "enroot-nsenter") &&
	       words_find(&process->arguments, "--target");
}

/* It sets no variable, but mounts its lock into each container. */
static bool enroot_holds(const struct process_facts *process)
{
	CLEANUP(mount_table_free)
	struct mount_table mounts =
		mount_table_parse(file_text("/proc/%d/mountinfo", process->pid));

	array_each (mount, &mounts.entries)
		if (text_is_in(mount->point, NAME_LIST("/.lock", "/.enroot.lock")))
			return true;
	return false;
}

static char *enroot_image(const struct container_view *view)
{
	const struct words *arguments = view->commands.items;
	const char *command = view->commands.count ? command_of(arguments) : NULL;

	if (!command || strcmp(command, "start") != 0)
		return NULL;
	return runtime_operand(arguments, command,
			       NAME_LIST("-c", "--conf", "-e", "--env", "-m", "--mount", "--rc"));
}

const struct runtime enroot_runtime = {
	.name = "enroot",
	.programs = NAME_LIST("enroot-nsenter", "enroot-switchroot"),
	.starters = NAME_LIST("enroot-switchroot"),
	.owns = enroot_owns,
	.starts = enroot_starts,
	/* Polling /proc misses its brief last stage. */
	.becomes_payload = true,
	.holds = enroot_holds,
	.image = enroot_image,
};
