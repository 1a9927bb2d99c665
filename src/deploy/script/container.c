#include "deploy/script/container.h"

#include <string.h>

#include "host/runtimes/runtime.h"

/* A pilot or a trial must not change the user's own folders. */
static void protect_folders(const struct plan *plan, text_list *read_only, text_list *writable)
{
	for (const char *const *name = NAME_LIST("HOME", "SCRATCH", "WORK", "PROJECT"); *name;
	     name++)
		if (getenv(*name))
			text_list_add(read_only, getenv(*name));
	array_each (shared, &plan->request.job->shared)
		if (shared->writable.is_true)
			array_push(writable, {job_resolve(plan->request.job, shared->path)});
}

void container_write_start(const struct plan *plan, FILE *script)
{
	const char *gpu = plan->partition->gpu ?: plan->request.job->application.gpu;
	AUTO_TEXT_LIST text_list read_only = {0}, writable = {0};

	if (plan->request.purpose != PURPOSE_JOB)
		protect_folders(plan, &read_only, &writable);

	struct container_launch launch = {
		.image = plan->container.image,
		.has_mpi = job_has_mpi(plan->request.job),
		.has_secrets = plan->request.job->environment.items,
		.options = plan->partition->runtime_options,
		.read_only = read_only,
		.writable = writable,
	};

	if (plan->limits.gpus)
		launch.gpus =
			gpu && !strcasecmp(gpu, "amd") ? CONTAINER_AMD_GPUS : CONTAINER_NVIDIA_GPUS;
	plan->container.runtime->write_start(plan->container.runtime, &launch, script);
}
