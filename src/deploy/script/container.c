#include "deploy/script/container.h"

#include <string.h>

#include "host/runtimes/runtime.h"

/* A pilot or a trial must not change the user's own folders. */
static void protect_folders(const struct plan *plan, struct container_launch *launch)
{
	for (const char *const *name = NAME_LIST("HOME", "SCRATCH", "WORK", "PROJECT"); *name;
	     name++)
		if (getenv(*name))
			text_list_add(&launch->read_only, getenv(*name));
	array_each (shared, &plan->request.job->shared)
		if (shared->writable.is_true)
			array_push(&launch->writable,
				   {job_resolve(plan->request.job, shared->path)});
}

void container_write_start(const struct plan *plan, FILE *script)
{
	const char *gpu = plan->partition->gpu ?: plan->request.job->application.gpu;
	CLEANUP(container_launch_free)
	struct container_launch launch = {
		.image = plan->container.image,
		.has_mpi = job_has_mpi(plan->request.job),
		.has_secrets = plan->request.job->environment.items,
	};

	if (plan->limits.gpus)
		launch.gpus =
			gpu && !strcasecmp(gpu, "amd") ? CONTAINER_AMD_GPUS : CONTAINER_NVIDIA_GPUS;
	array_each (option, &plan->partition->runtime_options)
		text_list_add(&launch.options, *option);
	if (plan->request.purpose != PURPOSE_JOB)
		protect_folders(plan, &launch);
	plan->container.runtime->write_start(plan->container.runtime, &launch, script);
}
