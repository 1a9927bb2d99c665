#include <jansson.h>
#include <string.h>

#include "base/file.h"
#include "base/secret.h"
#include "host/runtimes/runtime.h"

#define SHORT_ID_DIGITS 12

static bool podman_holds(const struct process_facts *process)
{
	const char *manager = words_variable(&process->environment, "container");

	return manager && !strcmp(manager, "podman");
}

/* The bundle is STORE/ID/userdata, and the store's index has each container's image. */
static char *stored_image(const char *bundle, const char *id)
{
	static const char *const indexes[] = {"containers.json", "volatile-containers.json"};

	for (size_t i = 0; i < COUNT_OF(indexes); i++) {
		AUTO_FREE char *path = alloc_printf("%s/../../%s", bundle, indexes[i]);
		int descriptor = file_open_regular(path, 0);
		AUTO_FCLOSE FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r");
		json_auto_t *index = json_loadf(file, 0, NULL);
		const char *entry_id, *metadata, *name;
		json_t *entry;
		size_t at;

		json_array_foreach (index, at, entry) {
			if (json_unpack(entry, "{s:s, s:s}", "id", &entry_id, "metadata",
					&metadata) ||
			    strcmp(entry_id, id) != 0)
				continue;

			json_auto_t *details = json_loads(metadata, 0, NULL);

			if (!json_unpack(details, "{s:s}", "image-name", &name) && *name)
				return alloc_string(name);
		}
	}
	return NULL;
}

static char *podman_image(const struct container_view *view)
{
	const char *root = container_view_option(view, "--rootfs");

	if (root)
		return *root == '-' ? NULL : alloc_copy(root, strcspn(root, ":"));
	array_each (command, &view->commands) {
		const char *bundle = words_after(command, words_find(command, "-b"));
		const char *id = words_after(command, words_find(command, "-c"));

		if (bundle && id && !strcmp(basename(command->bytes), "conmon"))
			return stored_image(bundle, id);
	}
	return NULL;
}

static bool monitors(pid_t pid, const char *name)
{
	AUTO_FREE char *program = file_text("/proc/%d/comm", pid);

	if (!program || strcmp(program, "conmon") != 0)
		return false;

	CLEANUP(words_free) struct words command = process_arguments(pid);
	const char *id = words_after(&command, words_find(&command, "-c"));
	const char *own_name = words_after(&command, words_find(&command, "-n"));

	return (id && strlen(name) >= SHORT_ID_DIGITS && text_starts_with(id, name)) ||
	       (own_name && !strcmp(own_name, name));
}

/* Podman has no engine to ask, but each container has a conmon, which knows its name. */
static pid_t podman_find(const char *name)
{
	pid_list all = {0}, inside = {0};

	process_list_all(&all);
	array_each (pid, &all)
		if (!inside.count && monitors(*pid, name))
			process_list_descendants(*pid, &inside);

	pid_t first = inside.count ? inside.items[0] : 0;

	array_free(&all);
	array_free(&inside);
	return first;
}

/* Podman passes on only descriptors from 3 up, with no gap, and PMI's may be any. */
#define WITH_PMI_DESCRIPTOR                                                                        \
	"bash -c '[[ ! $PMI_FD ]] || { exec 3<&\"$PMI_FD\"; export PMI_FD=3; }\n"                  \
	"        exec podman run ${PMI_FD:+--preserve-fds=1} \"$@\"' podman\n   "

/* A scheduler gives a job its GPUs by these variables, where the container has all devices. */
static void write_gpus(const struct container_launch *launch, FILE *script)
{
	fputs(launch->gpus == CONTAINER_AMD_GPUS
		      ? "\n    --device /dev/kfd --device /dev/dri --env ROCR_VISIBLE_DEVICES"
			" --env HIP_VISIBLE_DEVICES --env GPU_DEVICE_ORDINAL"
		      : "\n    --device nvidia.com/gpu=all --env CUDA_VISIBLE_DEVICES"
			" --env CUDA_DEVICE_ORDER",
	      script);
}

/* As PID 1 of its own namespace, a step would ignore SIGTERM, so it uses the host's. */
static void write_start(const struct runtime *runtime, const struct container_launch *launch,
			FILE *script)
{
	bool is_folder = launch->image && *launch->image == '/';

	(void)runtime;
	fputs(launch->has_mpi ? WITH_PMI_DESCRIPTOR : "podman run", script);
	fputs(" --rm --pid=host --network=host --entrypoint= --volume ./:" CONTAINER_WORK
	      " --workdir " CONTAINER_WORK,
	      script);
	if (launch->has_mpi)
		fputs("\n    --ipc=host --volume /tmp:/tmp --env 'PMI*' --env 'OMPI*' --env "
		      "'SLURM*'",
		      script);
	if (launch->has_secrets)
		fputs(" --env '" SECRET_PREFIX "*'", script);
	if (launch->gpus)
		write_gpus(launch, script);
	runtime_put_options(script, launch);
	fputs(is_folder ? " --rootfs \"$image:O\"" : " \"$image\"", script);
}

const struct runtime podman_runtime = {
	.name = "podman",
	.programs = NAME_LIST("podman", "conmon"),
	.holds = podman_holds,
	.image = podman_image,
	.find = podman_find,
	.program = "podman",
	.images = {[IMAGE_USUAL] = "docker://*", [IMAGE_POSSIBLE] = "!(*.sif|*.sqfs|*.squashfs)"},
	.write_start = write_start,
};
