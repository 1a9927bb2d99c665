#include "host/runtimes/runtime.h"

static char *sarus_image(const struct container_view *view)
{
	const struct words *arguments = view->commands.items;
	const char *command = view->commands.count ? words_find(arguments, "run") : NULL;

	return runtime_operand(arguments, command,
			       NAME_LIST("--annotation", "--device", "--entrypoint", "-e", "--env",
					 "--mount", "--mpi-type", "-n", "--name", "--pid", "-w",
					 "--workdir"));
}

const struct runtime sarus_runtime = {
	.name = "sarus",
	.programs = NAME_LIST("sarus"),
	/* The names under which it ships runc. */
	.starters = NAME_LIST("runc.amd64", "runc.arm64"),
	.image = sarus_image,
};
