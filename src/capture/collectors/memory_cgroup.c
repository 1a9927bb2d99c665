/*
 * Without the probes, only whorl's own cgroup shows OOM kills, tmpfs files and kernel memory. It
 * may hold other programs too, so its counts are upper bounds.
 */
#include <sys/param.h>

#include "base/file.h"
#include "capture/collectors/collector.h"
#include "capture/outcome.h"
#include "host/cgroup.h"
#include "host/cgroup_memory.h"

/* whorl itself, and a shell or a scheduler's helper. */
#define OTHER_PROCESSES_BYTES (64 << 20)

struct memory_cgroup_state {
	char *directory;
	bool is_needed;
	uint64_t kills_before;
	int64_t shmem_before, kernel_before;
};

static uint64_t own_kills(const struct memory_cgroup_state *state)
{
	return cgroup_memory_oom_kills(state->directory, &(struct memory_headroom){0});
}

/* Or 0. */
static int64_t field(const char *text, const char *key)
{
	uint64_t value;

	return file_field(text, key, &value) ? (int64_t)value : 0;
}

static int64_t shmem_bytes(const char *counts)
{
	return field(counts, "total_shmem") ?: field(counts, "shmem");
}

/*
 * Unreclaimable kernel memory. Only its changes are meaningful, since cgroup v1 needs a node-wide
 * figure.
 */
static int64_t kernel_bytes(const char *directory, const char *counts)
{
	uint64_t all;

	if (!file_number(&all, "%s/memory.kmem.usage_in_bytes", directory))
		return field(counts, "sock") +
		       MAX(field(counts, "kernel") - field(counts, "slab_reclaimable"),
			   field(counts, "slab_unreclaimable"));

	AUTO_FREE char *node = file_text("/proc/meminfo");

	return (int64_t)all - field(node, "SReclaimable") * 1024;
}

static void *open_cgroup(const struct collector_context *context, struct error *error)
{
	struct memory_cgroup_state state = {
		.directory = cgroup_memory_directory("", process_self(), error)};

	if (!state.directory)
		return NULL;
	if (context->job && !context->job->footprint.counts_pages) {
		AUTO_FREE char *counts = file_text("%s/memory.stat", state.directory);

		state.is_needed = true;
		state.kills_before = own_kills(&state);
		state.shmem_before = shmem_bytes(counts);
		state.kernel_before = kernel_bytes(state.directory, counts);
	}
	return alloc_copy(&state, sizeof(state));
}

static void tick_cgroup(void *item, const struct collector_context *context, int64_t time_ns)
{
	const struct memory_cgroup_state *state = item;
	AUTO_FREE char *counts =
		state->is_needed ? file_text("%s/memory.stat", state->directory) : NULL;

	(void)time_ns;
	if (!counts)
		return;

	struct footprint *footprint = &context->job->footprint;
	int64_t unmapped =
		shmem_bytes(counts) - state->shmem_before - footprint->mapped_shared.least;
	int64_t anonymous = field(counts, "total_rss") ?: field(counts, "anon");
	int64_t known = footprint->total.least;

	/* If the cgroup holds other large programs, its kernel memory says little about the job. */
	if (anonymous < 2 * footprint->held.most + OTHER_PROCESSES_BYTES)
		known = MAX(known, footprint->held.least + kernel_bytes(state->directory, counts) -
					   state->kernel_before);
	footprint->total_bound = MAX(footprint->total_bound, known + MAX(unmapped, 0));
}

static void save_cgroup(void *item, const struct collector_context *context)
{
	const struct memory_cgroup_state *state = item;

	if (state->is_needed)
		outcome_store_kills(context->job->writer, own_kills(state), state->kills_before,
				    cgroup_memory_headroom("", state->directory, 0).limit_bytes);
}

static void close_cgroup(void *state)
{
	free(((struct memory_cgroup_state *)state)->directory);
	free(state);
}

const struct collector memory_cgroup_collector = {
	.name = "memory-cgroup",
	.gives = "OOM kills, tmpfs and kernel memory, without the probes",
	.open = open_cgroup,
	.tick = tick_cgroup,
	.save = save_cgroup,
	.close = close_cgroup,
};
