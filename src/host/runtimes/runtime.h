/* Container runtimes. A new one is a file here and a row in runtime.c. */
#pragma once

#include "base/text.h"
#include "host/process.h"

/* What is known of one container when its first program has started. */
struct container_view {
	/* The command lines of the runtime's programs, the one that the user ran first. */
	ARRAY(struct words) commands;
	const struct process_facts *payload;
	const char *engine_id, *engine_socket; /* where the runtime has an engine; may be NULL */
};

struct runtime {
	const char *name;
	/* Lists end with NULL, and may be NULL. */
	const char *const *programs;
	const char *const *starters; /* those of them that turn into the payload */
	/* For those of either list that a name does not tell. May be NULL. */
	bool (*owns)(const struct process_facts *process);
	bool (*starts)(const struct process_facts *process);
	/* Any other program that its first process executes is the payload, in whatever namespace.
	 */
	bool becomes_payload;
	/* Where no launch was seen: whether the process runs in a container of this runtime. */
	bool (*holds)(const struct process_facts *process);
	/* NULL where unknown. The caller frees it. */
	char *(*image)(const struct container_view *view);
	/* A process inside the running container of that name or id, or 0. May be NULL. */
	pid_t (*find)(const char *name);
};

extern const struct runtime apptainer_runtime, bubblewrap_runtime, charliecloud_runtime,
	docker_runtime, enroot_runtime, podman_runtime, sarus_runtime, shifter_runtime;

/* The runtime that this program belongs to, or NULL. */
const struct runtime *runtime_of_program(const struct process_facts *process);
bool runtime_is_starter(const struct runtime *runtime, const struct process_facts *process);
/* For a program that a runtime started: whether it serves the runtime, wherever it runs. */
bool runtime_is_helper(const struct process_facts *process);
/* For a process whose launch was not seen. Adds its ancestors' commands to the view. */
const struct runtime *runtime_around(struct container_view *view);
pid_t runtime_find_container(const char *name);

/* A copy of the first word after `command` that is no option, nor a value of those. Or NULL. */
char *runtime_operand(const struct words *arguments, const char *command,
		      const char *const take_value[]);
/* The word after `option` in any of the view's commands, or NULL. */
const char *container_view_option(const struct container_view *view, const char *option);
void container_view_free(struct container_view *view);
