/* The one table of container runtimes. A new runtime is a file here and a row in RUNTIMES. */
#pragma once

#include "host/runtimes/runtime.h"

/* whorl detects all of them, and launches jobs with some. Where several match, the first wins. */
#define RUNTIMES(LAUNCHED, ONLY_DETECTED)                                                          \
	LAUNCHED(apptainer)                                                                        \
	LAUNCHED(singularity)                                                                      \
	LAUNCHED(charliecloud)                                                                     \
	LAUNCHED(podman)                                                                           \
	ONLY_DETECTED(docker)                                                                      \
	ONLY_DETECTED(bubblewrap)                                                                  \
	ONLY_DETECTED(enroot)                                                                      \
	ONLY_DETECTED(sarus)                                                                       \
	ONLY_DETECTED(shifter)

#define RUNTIME_SKIP(name)
#define RUNTIME_DECLARE(name) extern const struct runtime name##_runtime;
#define RUNTIME_VALUE(name) LAUNCHABLE_##name,
#define RUNTIME_NAME(name) #name,

RUNTIMES(RUNTIME_DECLARE, RUNTIME_DECLARE)

/* The choices of the site file's `runtime`, for a row of type CHOICE(launchable_runtime). */
enum launchable_runtime {
	RUNTIMES(RUNTIME_VALUE, RUNTIME_SKIP) LAUNCHABLE_RUNTIME_COUNT
};
static const char *const launchable_runtime_names[] = {RUNTIMES(RUNTIME_NAME, RUNTIME_SKIP)};

/* The runtime that this program belongs to, or NULL. */
const struct runtime *runtime_of_program(const struct process_facts *process);
bool runtime_is_starter(const struct runtime *runtime, const struct process_facts *process);
/* For a program that a runtime started: whether it serves the runtime, wherever it runs. */
bool runtime_is_helper(const struct process_facts *process);
/* For a process whose launch was not seen. Adds its ancestors' commands to the view. */
const struct runtime *runtime_around(struct container_view *view);
pid_t runtime_find_container(const char *name);

const struct runtime *runtime_to_launch(enum launchable_runtime choice);
/* The runtime on PATH that best suits the image, which may be NULL. Apptainer if there is none. */
const struct runtime *runtime_installed_for(const char *image);
