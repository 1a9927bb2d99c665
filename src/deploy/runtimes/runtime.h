/* How a script starts a step in a container. A new runtime is a file here and a row in runtime.c.
 */
#pragma once

#include "deploy/choices/plan.h"
#include "deploy/script/shell.h"

/* Where the working folder is inside. Charliecloud cannot add a place to an image, and all have
 * this. */
#define CONTAINER_WORK "/mnt"

struct container_runtime {
	const char *name, *program;
	const char *suffix; /* of its image files; NULL if it keeps its images itself */
	/* The words in front of a command, with $image, when the working folder is the current one.
	 */
	void (*write_start)(const struct plan *plan, FILE *script);
	/* These make $part/image.SUFFIX: from the builder's image $id, or from the plan's address.
	 */
	void (*write_conversion)(const struct plan *plan, const char *builder, FILE *script);
	void (*write_pull)(const struct plan *plan, FILE *script);
	const char *variable_prefix; /* of its own settings, as in APPTAINERENV_NAME; or NULL */
};

extern const struct container_runtime apptainer_container, singularity_container,
	charliecloud_container, podman_container;

/* The name is one that a site file allows. */
const struct container_runtime *container_runtime_named(const char *name);
bool container_has_amd_gpus(const struct plan *plan);
