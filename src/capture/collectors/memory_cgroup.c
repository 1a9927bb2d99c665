/*
 * Without the probes, only whorl's own cgroup tells of OOM kills, and of files on tmpfs. It may
 * hold other programs too, so its counts are upper bounds.
 */
#include "base/file.h"
#include "capture/collectors/collector.h"
#include "host/cgroup.h"

struct state {
	char *directory;
	uint64_t kills_before, shmem_before;
};

static bool read_kills(const char *directory, uint64_t *kills)
{
	AUTO_FREE char *events = file_text("%s/memory.events", directory)
					 ?: file_text("%s/memory.oom_control", directory);

	return file_field(events, "oom_kill", kills);
}

static bool read_shmem(const char *directory, uint64_t *bytes)
{
	AUTO_FREE char *counts = file_text("%s/memory.stat", directory);

	return file_field(counts, "total_shmem", bytes) || file_field(counts, "shmem", bytes);
}

static void *open_cgroup(const struct collector_context *context, struct error *error)
{
	AUTO_FREE char *directory = cgroup_memory_directory("", process_self(), error);
	struct state state = {0};

	if (!directory)
		return NULL;
	if (!read_kills(directory, &state.kills_before)) {
		error_set(error, "whorl's cgroup has no count of OOM kills");
		return NULL;
	}
	if (context->job && !context->job->footprint.counts_pages)
		read_shmem(directory, &state.shmem_before);
	state.directory = TAKE(directory);
	return alloc_copy(&state, sizeof(state));
}

static void tick_cgroup(void *item, const struct collector_context *context, int64_t time_ns)
{
	const struct state *state = item;
	struct footprint *footprint = &context->job->footprint;
	uint64_t bytes;

	(void)time_ns;
	if (!footprint->counts_pages && read_shmem(state->directory, &bytes))
		footprint->most_shmem = bytes - state->shmem_before;
}

static void save_cgroup(void *item, const struct collector_context *context)
{
	const struct state *state = item;
	struct profile_writer *writer = context->job->writer;
	uint64_t kills;

	if (!read_kills(state->directory, &kills) || kills <= state->kills_before)
		return;
	profile_put_reading(writer, "oom", "", "kills", kills - state->kills_before);
	profile_put_reading(writer, "oom", "", "limit_bytes",
			    cgroup_memory_limit("", process_self()));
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
