#include "deploy/script/container.h"

#include <string.h>

#include "deploy/files/job_file.h"
#include "host/runtimes/runtime.h"

/* A pilot or a trial must not change the user's own folders. */
static void protect_folders(const struct plan *plan, struct container_launch *launch)
{
	for (const char *const *name = NAME_LIST("HOME", "SCRATCH", "WORK", "PROJECT"); *name;
	     name++)
		if (getenv(*name))
			text_list_add(&launch->read_only, getenv(*name));
	each_item (shared, json_at(plan->job->root, "shared"))
		if (document_flag(shared, "writable"))
			array_push(&launch->writable,
				   {document_path(plan->job, json_text_at(shared, "path"))});
}

void container_write_start(const struct plan *plan, FILE *script)
{
	const char *gpu = json_text_at(plan->partition, "gpu")
				  ?: json_text_at(plan->job->root, "application.gpu");
	CLEANUP(container_launch_free)
	struct container_launch launch = {
		.image = plan->image,
		.has_mpi = job_file_has_mpi(plan->job->root),
		.has_secrets = json_at(plan->job->root, "environment"),
	};

	if (plan->gpus)
		launch.gpus =
			gpu && !strcasecmp(gpu, "amd") ? CONTAINER_AMD_GPUS : CONTAINER_NVIDIA_GPUS;
	each_item (option, json_at(plan->partition, "runtime_options"))
		text_list_add(&launch.options, json_string_value(option));
	if (plan->purpose != PURPOSE_JOB)
		protect_folders(plan, &launch);
	plan->runtime->write_start(plan->runtime, &launch, script);
}
