#include "capture/probes/probes.h"

#include <sys/random.h>
#include <unistd.h>

#include "capture/probes/state.h"

static struct probes *load(unsigned wanted, const struct sharing *sharing, size_t memory_bytes,
			   struct error *error)
{
	struct probes *probes = alloc_zeroed(1, sizeof(*probes));

	probes->recordings = MAP_OF(struct recording, id);
	if (loader_load(&probes->loaded, (struct object_options){wanted, sharing, memory_bytes},
			error))
		probes->drainer =
			drainer_start(bpf_map__fd(probes->loaded.object->maps.ring), error);
	if (probes->drainer)
		probes->memory = kernel_memory_of(&probes->loaded);
	percpu_rings_init(&probes->percpu_rings);
	if (probes->drainer && (!getentropy(&probes->secret, sizeof(probes->secret)) ||
				error_system(error, "cannot get random bytes")))
		return probes;
	probes_unload(probes);
	return NULL;
}

struct probes *probes_load(enum level level, bool adopts, size_t memory_bytes, struct error *error)
{
	return load(level_hooks[level] & ~(adopts ? 0 : HOOK_BIT(HOOK_ADOPTION)), NULL,
		    memory_bytes, error);
}

struct probes *probes_load_shared(const struct sharing *sharing, opt_in_handler *admit,
				  void *context, struct error *error)
{
	struct probes *probes = load(ALL_HOOKS, sharing, SIZE_MAX, error);

	if (!probes)
		return NULL;
	/* Only a task walk can release the threads that outlive their recording. */
	if (probes->loaded.absences[HOOK_WALK]) {
		error_set(error, "cannot share the probes: %s", probes->loaded.absences[HOOK_WALK]);
		probes_unload(probes);
		return NULL;
	}
	probes->admit = admit;
	probes->admit_context = context;
	probes_detach_unused(probes);
	return probes;
}

void probes_unload(struct probes *probes)
{
	if (!probes)
		return;
	drainer_stop(probes->drainer);
	loader_unload(&probes->loaded);
	recordings_free(probes);
	array_free(&probes->page_counts.records);
	percpu_rings_free(&probes->percpu_rings);
	free(probes);
}

const char *probes_absence(const struct probes *probes, enum level level, enum hook hook)
{
	if (probes->loaded.hooks & level_hooks[level] & HOOK_BIT(hook))
		return NULL;
	return (level_hooks[level] & HOOK_BIT(hook) ? probes->loaded.absences[hook] : NULL)
		       ?: "not measured at this level";
}

int probes_descriptor(const struct probes *probes)
{
	return drainer_descriptor(probes->drainer);
}

double probes_interrupt_ns(const struct probes *probes)
{
	return sampler_interrupt_ns(&probes->loaded.samplers[SAMPLED_CLOCK]);
}

size_t probes_kernel_bytes(struct probes *probes, size_t threads, size_t open_files)
{
	return kernel_memory_bytes(&probes->memory, threads, open_files) +
	       probes->percpu_rings.bytes;
}

void probes_limit(struct probes *probes, struct probes_limits limits)
{
	drainer_limit(probes->drainer, limits.backlog_bytes, limits.backlog_disk_bytes);
	probes->percpu_rings.max_bytes = limits.percpu_ring_bytes;
	kernel_memory_limit(&probes->memory, probes->loaded.object, limits.table_soft_bytes,
			    limits.table_hard_bytes);
}

uint64_t probes_skipped_calls(const struct probes *probes, enum level level)
{
	return loader_skipped_runs(&probes->loaded,
				   level == LEVEL_LIGHT ? HOOK_SOCKET_LENGTHS : HOOK_CALLS);
}
