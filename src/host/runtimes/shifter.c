#include "host/runtimes/runtime.h"

/* Its other variables are set for a whole job, outside the container too. */
static bool shifter_holds(const struct process_facts *process)
{
	return words_variable(&process->environment, "SHIFTER_RUNTIME");
}

static char *shifter_image(const struct container_view *view)
{
	const struct words *environment = &view->payload->environment;

	return alloc_string(words_variable(environment, "SHIFTER_IMAGEREQUEST")
				    ?: words_variable(environment, "SHIFTER_IMAGE"));
}

const struct runtime shifter_runtime = {
	.name = "shifter",
	.programs = NAME_LIST("shifter"),
	/* Under Slurm the namespace is there already, and otherwise its helpers run in it too. */
	.becomes_payload = true,
	.holds = shifter_holds,
	.image = shifter_image,
};
