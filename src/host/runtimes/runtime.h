/* The descriptor of a container runtime: how to detect it, and how to launch a job with it. */
#pragma once

#include "base/text.h"
#include "base/text_list.h"
#include "host/process.h"

/* The working folder inside a container. Charliecloud cannot add a mount point, and all images have
 * this one. */
#define CONTAINER_WORK "/mnt"

/* What is known of one container when its first program has started. */
struct container_view {
	/* The command lines of the runtime's programs, the one that the user ran first. */
	ARRAY(struct words) commands;
	const struct process_facts *payload;
	const char *engine_id, *engine_socket; /* where the runtime has an engine; may be NULL */
};

/* What a job script needs of its container. It borrows all of its members. */
struct container_launch {
	const char *image; /* a path or an address; NULL if it is built */
	enum {
		CONTAINER_NO_GPUS,
		CONTAINER_NVIDIA_GPUS,
		CONTAINER_AMD_GPUS,
	} gpus;
	bool has_mpi, has_secrets;
	text_list options; /* the site file's, for the runtime */
	/* For a runtime that mounts the user's folders by default: those to protect, and
	 * exceptions. */
	text_list read_only, writable;
};

/* How well a runtime suits an image, best first. */
enum image_fit {
	IMAGE_NATIVE,
	IMAGE_USUAL,
	IMAGE_POSSIBLE,
	IMAGE_FIT_COUNT,
};

struct runtime {
	const char *name;

	/* Detecting. */

	/* Lists end with NULL, and may be NULL. */
	const char *const *programs;
	const char *const *starters; /* those of them that turn into the payload */
	/* These extend the two lists to programs that no name identifies. Each may be NULL. */
	bool (*owns)(const struct process_facts *process);
	bool (*starts)(const struct process_facts *process);
	/* Any other program that its first process executes is the payload, in any namespace. */
	bool becomes_payload;
	/* Where no launch was seen: whether the process runs in a container of this runtime. */
	bool (*holds)(const struct process_facts *process);
	/* NULL where unknown. The caller frees it. */
	char *(*image)(const struct container_view *view);
	/* A process inside the running container of that name or id, or 0. May be NULL. */
	pid_t (*find)(const char *name);

	/* Launching. All of these are NULL for a runtime that is only detected. */

	const char *program;
	const char *images[IMAGE_FIT_COUNT]; /* ksh patterns; each may be NULL */
	const char *suffix; /* of its image files; NULL if it has an image store of its own */
	const char *variable_prefix; /* of its own settings, as in APPTAINERENV_NAME; or NULL */
	/* Writes the words that run a command in $image, with . mounted at CONTAINER_WORK. */
	void (*write_start)(const struct runtime *runtime, const struct container_launch *launch,
			    FILE *script);
	/* Both make $part/image.SUFFIX: from the builder's image $id, or from an address. */
	void (*write_conversion)(const struct runtime *runtime, const char *builder, FILE *script);
	void (*write_pull)(const struct runtime *runtime, const char *address, FILE *script);
};

static inline bool runtime_uses_image_files(const struct runtime *runtime)
{
	return runtime->suffix;
}

/* Whether it pulls from a registry itself, without podman or docker. */
static inline bool runtime_pulls_images(const struct runtime *runtime)
{
	return runtime->write_pull;
}

/* A copy of the first word after `command` that is no option, nor a value of those. Or NULL. */
char *runtime_operand(const struct words *arguments, const char *command,
		      const char *const take_value[]);
/* The word after `option` in any of the view's commands, or NULL. */
const char *container_view_option(const struct container_view *view, const char *option);
void container_view_free(struct container_view *view);
/* Both write each word quoted, after a space. */
void runtime_put_word(FILE *script, const char *word);
void runtime_put_options(FILE *script, const struct container_launch *launch);
