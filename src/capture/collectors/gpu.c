#include "base/clock.h"
#include "capture/collectors/collector.h"
#include "host/nvml.h"

#define POLL_INTERVAL_NS (250 * MILLISECOND_NS)
/*
 * The inode number of the initial PID namespace, whose PIDs the driver reports. It is the same on
 * every Linux.
 */
#define INITIAL_PID_NAMESPACE 0xeffffffcU

struct gpu_state {
	struct nvml *nvml;
	int64_t next_poll_ns;
};

static void *open_gpu(const struct collector_context *context, struct error *error)
{
	struct gpu_state state = {nvml_open(seconds(clock_now_ns()), error), 0};

	(void)context;
	if (!state.nvml)
		return NULL;
	if (process_visible_namespace() == INITIAL_PID_NAMESPACE)
		return alloc_copy(&state, sizeof(state));
	nvml_close(state.nvml);
	error_set(error, "the GPU driver reports process ids of another PID namespace");
	error_remedy(error, "Run whorl outside the container.");
	return NULL;
}

static bool is_in_job(pid_t pid, void *context)
{
	const struct job *job = context;

	map_for_each (struct job_process, process, &job->processes)
		if (job_process_is_application(process) && process->row.pid == pid)
			return true;
	return false;
}

static void poll_gpu(void *item, const struct collector_context *context, int64_t time_ns)
{
	struct gpu_state *state = item;

	if (time_ns < state->next_poll_ns)
		return;
	state->next_poll_ns = time_ns + POLL_INTERVAL_NS;
	nvml_poll(state->nvml, seconds(clock_now_ns()), is_in_job, context->job);
}

static void save_gpu(void *state, const struct collector_context *context)
{
	struct profile_writer *writer = context->job->writer;
	const struct nvml *nvml = ((struct gpu_state *)state)->nvml;
	const struct nvml_usage *usage;

	if (nvml_blind_spot(nvml))
		profile_put_absence(writer, "gpu", nvml_blind_spot(nvml));
	for (size_t i = 0; (usage = nvml_usage(nvml, i)); i++) {
		AUTO_FREE char *name = usage->instance < 0
					       ? alloc_printf("%u: %s", usage->index, usage->name)
					       : alloc_printf("%u:%d: %s", usage->index,
							      usage->instance, usage->name);

		profile_put_reading(writer, "gpu", name, "held_s", usage->observed_s);
		profile_put_reading(writer, "gpu", name, "busy_s", usage->busy_s);
		profile_put_reading(writer, "gpu", name, "job_busy_s", usage->job_busy_s);
		profile_put_reading(writer, "gpu", name, "peak_memory_bytes",
				    usage->peak_memory_bytes);
		profile_put_reading(writer, "gpu", name, "energy_j", usage->energy_j);
		profile_put_reading(writer, "gpu", name, "shared", usage->shared);
	}
}

static void close_gpu(void *state)
{
	nvml_close(((struct gpu_state *)state)->nvml);
	free(state);
}

const struct collector gpu_collector = {
	.name = "gpu",
	.gives = "use, memory and energy of NVIDIA GPUs",
	.is_slow = true,
	.open = open_gpu,
	.tick = poll_gpu,
	.save = save_gpu,
	.close = close_gpu,
};
