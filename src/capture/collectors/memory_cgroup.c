/*
 * Without the probes, only whorl's own cgroup tells of OOM kills, and of files on tmpfs. It may
 * hold other programs too, so its counts are upper bounds.
 */
#include <sys/param.h>

#include "base/file.h"
#include "capture/collectors/collector.h"
#include "capture/outcome.h"
#include "host/cgroup.h"
#include "host/memory_limits.h"

struct state {
	char *directory;
	bool is_needed;
	uint64_t kills_before, shmem_before;
};

static uint64_t own_kills(const struct state *state)
{
	return memory_limits_kills(state->directory, &(struct memory_room){0});
}

static bool read_shmem(const char *directory, uint64_t *bytes)
{
	AUTO_FREE char *counts = file_text("%s/memory.stat", directory);

	return file_field(counts, "total_shmem", bytes) || file_field(counts, "shmem", bytes);
}

static void *open_cgroup(const struct collector_context *context, struct error *error)
{
	struct state state = {.directory = cgroup_memory_directory("", process_self(), error)};

	if (!state.directory)
		return NULL;
	if (context->job && !context->job->footprint.counts_pages) {
		state.is_needed = true;
		state.kills_before = own_kills(&state);
		read_shmem(state.directory, &state.shmem_before);
	}
	return alloc_copy(&state, sizeof(state));
}

static void tick_cgroup(void *item, const struct collector_context *context, int64_t time_ns)
{
	const struct state *state = item;
	uint64_t bytes;

	(void)time_ns;
	if (!state->is_needed || !read_shmem(state->directory, &bytes))
		return;

	struct footprint *footprint = &context->job->footprint;
	int64_t unmapped = (int64_t)(bytes - state->shmem_before) - footprint->mapped_shared.least;

	footprint->total_bound = MAX(footprint->total_bound, footprint->total.least + unmapped);
}

static void save_cgroup(void *item, const struct collector_context *context)
{
	const struct state *state = item;

	if (state->is_needed)
		outcome_store_kills(context->job->writer, own_kills(state), state->kills_before,
				    memory_limits_room("", state->directory, 0).limit_bytes);
}

static void close_cgroup(void *state)
{
	free(((struct state *)state)->directory);
	free(state);
}

const struct collector memory_cgroup_collector = {
	.name = "memory-cgroup",
	.gives = "OOM kills and tmpfs, without the probes",
	.open = open_cgroup,
	.tick = tick_cgroup,
	.save = save_cgroup,
	.close = close_cgroup,
};
