#include "base/secret.h"
#include "deploy/files/job_file.h"
#include "deploy/runtimes/runtime.h"

/* Podman passes on only descriptors from 3 up, with no gap, and PMI's may be any. */
#define WITH_PMI_DESCRIPTOR                                                                        \
	"bash -c '[[ ! $PMI_FD ]] || { exec 3<&\"$PMI_FD\"; export PMI_FD=3; }\n"                  \
	"        exec podman run ${PMI_FD:+--preserve-fds=1} \"$@\"' podman\n   "

/* A scheduler gives a job its GPUs by these variables, where the container has all devices. */
static void write_gpus(const struct plan *plan, FILE *script)
{
	fputs(container_has_amd_gpus(plan)
		      ? "\n    --device /dev/kfd --device /dev/dri --env ROCR_VISIBLE_DEVICES"
			" --env HIP_VISIBLE_DEVICES --env GPU_DEVICE_ORDINAL"
		      : "\n    --device nvidia.com/gpu=all --env CUDA_VISIBLE_DEVICES"
			" --env CUDA_DEVICE_ORDER",
	      script);
}

/* As the first process of a namespace, a step would ignore the signal that should end it. */
static void write_start(const struct plan *plan, FILE *script)
{
	bool is_folder = plan->image && *plan->image == '/',
	     has_mpi = job_file_has_mpi(plan->job->root);

	fputs(has_mpi ? WITH_PMI_DESCRIPTOR : "podman run", script);
	fputs(" --rm --pid=host --network=host --entrypoint= --volume ./:" CONTAINER_WORK
	      " --workdir " CONTAINER_WORK,
	      script);
	if (has_mpi)
		fputs("\n    --ipc=host --volume /tmp:/tmp --env 'PMI*' --env 'OMPI*' --env "
		      "'SLURM*'",
		      script);
	if (json_at(plan->job->root, "environment"))
		fputs(" --env '" SECRET_PREFIX "*'", script);
	if (plan->gpus)
		write_gpus(plan, script);
	shell_put_words(script, json_at(plan->partition, "runtime_options"));
	fputs(is_folder ? " --rootfs \"$image:O\"" : " \"$image\"", script);
}

const struct container_runtime podman_container = {"podman", "podman", .write_start = write_start};
