#include "deploy/runtimes/runtime.h"

#include <string.h>

static const struct container_runtime *const runtimes[] = {
	&apptainer_container, &singularity_container, &charliecloud_container, &podman_container};

const struct container_runtime *container_runtime_named(const char *name)
{
	size_t row = 0;

	while (row < COUNT_OF(runtimes) - 1 && strcmp(runtimes[row]->name, name) != 0)
		row++;
	return runtimes[row];
}

bool container_has_amd_gpus(const struct plan *plan)
{
	return !strcasecmp(json_text_at(plan->partition, "gpu") ?: json_text_at(plan->job->root, "application.gpu") ?: "", "amd");
}
