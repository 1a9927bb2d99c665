#include "host/runtimes/table.h"

#include <fnmatch.h>
#include <string.h>

#include "base/tool.h"

#define ROW(name) &name##_runtime,
static const struct runtime *const runtimes[] = {RUNTIMES(ROW, ROW)};

/* They run on behalf of whichever runtime calls them. */
static const char *const *const shared_starters = NAME_LIST("runc", "crun", "youki");
static const char *const *const helpers = NAME_LIST(
	"squashfuse", "squashfuse_ll", "fuse-overlayfs", "fuse2fs", "gocryptfs", "unsquashfs",
	"mksquashfs", "fusermount", "fusermount3", "slirp4netns", "pasta", "catatonit",
	"docker-init", "podman-init", "nvidia-container-cli", "nvidia-container-toolkit",
	"nvidia-container-runtime-hook", "nvidia-ctk", "amdgpu_hook", "glibc_hook", "mount_hook",
	"mpi_hook", "slurm_global_sync_hook", "ssh_hook", "timestamp_hook");

/* A loader that is run by name takes its options first and the program after them. */
#define LOADER_ARGUMENTS 4

/* Some runtimes run a sealed copy of themselves, which has no name but its first argument. */
static bool is_named(const struct process_facts *process, const char *const names[])
{
	const char *first = words_at(&process->arguments, 0);

	return text_is_in(process->program, names) || (first && text_is_in(basename(first), names));
}

const struct runtime *runtime_of_program(const struct process_facts *process)
{
	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (is_named(process, runtimes[i]->programs) ||
		    (runtimes[i]->owns && runtimes[i]->owns(process)))
			return runtimes[i];
	return NULL;
}

bool runtime_is_starter(const struct runtime *runtime, const struct process_facts *process)
{
	return is_named(process, runtime->starters) || is_named(process, shared_starters) ||
	       (runtime->starts && runtime->starts(process));
}

bool runtime_is_helper(const struct process_facts *process)
{
	for (int i = 1; i < LOADER_ARGUMENTS && text_starts_with(process->program, "ld-"); i++) {
		const char *word = words_at(&process->arguments, i);

		if (word && text_is_in(basename(word), helpers))
			return true;
	}
	return is_named(process, helpers) || is_named(process, shared_starters);
}

const struct runtime *runtime_around(struct container_view *view)
{
	const struct process_facts *payload = view->payload;
	uint32_t own_namespace = process_namespace(process_self(), "mnt");
	const struct runtime *found = NULL;
	struct task_stat stat = {.parent = payload->pid};

	/* A process outside any container may still descend from a runtime, as a hook does. */
	while (!found && payload->mount_namespace != own_namespace && stat.parent > 1 &&
	       process_stat(stat.parent, stat.parent, &stat)) {
		CLEANUP(process_facts_free) struct process_facts ancestor;

		process_describe(stat.parent, &ancestor);
		found = runtime_of_program(&ancestor);
		if (found)
			array_push(&view->commands,
				   words_copy(ancestor.arguments.bytes, ancestor.arguments.size));
	}
	for (size_t i = 0; !found && i < COUNT_OF(runtimes); i++)
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no row is NULL */
		if (runtimes[i]->holds && runtimes[i]->holds(payload))
			return runtimes[i];
	return found;
}

pid_t runtime_find_container(const char *name)
{
	pid_t pid = 0;

	for (size_t i = 0; !pid && i < COUNT_OF(runtimes); i++)
		if (runtimes[i]->find)
			pid = runtimes[i]->find(name);
	return pid;
}

const struct runtime *runtime_to_launch(enum launchable_runtime choice)
{
	static const struct runtime *const launchable[] = {RUNTIMES(ROW, RUNTIME_SKIP)};

	return launchable[choice];
}

const struct runtime *runtime_installed_for(const char *image)
{
	for (int fit = 0; fit < IMAGE_FIT_COUNT; fit++) {
		for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
			const char *pattern = runtimes[i]->images[fit];
			AUTO_FREE char *found = pattern ? tool_find(runtimes[i]->program) : NULL;

			if (found && !fnmatch(pattern, image ?: "", FNM_EXTMATCH))
				return runtimes[i];
		}
	}
	return &apptainer_runtime;
}
