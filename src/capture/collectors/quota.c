/* The CPU quotas on the application's processes, and how often they throttled it. The same cgroups
 * give its memory limit. */
#include <math.h>
#include <string.h>

#include "capture/collectors/collector.h"
#include "host/cgroup.h"

/* A wrapper may move a process just after it starts, so it is checked again as it ages. */
#define RECHECK_AGE_FACTOR 4

struct watched_quota {
	struct cgroup_quota first, latest;
	bool is_gone;
};

struct quota_state {
	ARRAY(struct watched_quota) quotas;
	char *last_paths;	   /* /proc/PID/cgroup of the process that was checked last */
	double memory_limit_bytes; /* the tightest on any process, or 0 */
};

static void watch_quotas_of(struct quota_state *state, pid_t pid)
{
	struct error ignored;
	AUTO_FREE char *paths = cgroup_paths("", pid, &ignored);

	if (!paths || (state->last_paths && !strcmp(paths, state->last_paths)))
		return;
	free(state->last_paths);
	state->last_paths = TAKE(paths);

	double limit_bytes = cgroup_memory_limit("", pid);

	if (limit_bytes < (state->memory_limit_bytes ?: INFINITY))
		state->memory_limit_bytes = limit_bytes;

	AUTO_FREE char *directory = cgroup_cpu_directory("", pid, &ignored);
	cgroup_quota_list found = {0};

	if (directory)
		cgroup_quotas(directory, &found);
	array_each (quota, &found) {
		bool is_new = true;

		array_each (watched, &state->quotas)
			is_new &= strcmp(watched->latest.directory, quota->directory) != 0;
		if (is_new) {
			array_push(&state->quotas, {*quota, *quota, false});
			quota->directory = NULL;
		}
	}
	cgroup_quotas_free(&found);
}

static void *open_quota(const struct collector_context *context, struct error *error)
{
	AUTO_FREE char *directory = cgroup_cpu_directory("", process_self(), error);

	(void)context;
	return directory ? alloc_zeroed(1, sizeof(struct quota_state)) : NULL;
}

/* This runs at every tick, since a container's cgroup and its counts vanish when it ends. */
static void refresh(struct quota_state *state)
{
	struct error ignored;

	array_each (watched, &state->quotas)
		if (!watched->is_gone)
			watched->is_gone = !cgroup_quota_refresh(&watched->latest, &ignored);
}

static void tick_quota(void *item, const struct collector_context *context, int64_t time_ns)
{
	struct quota_state *state = item;

	map_for_each (struct job_process, process, &context->job->processes) {
		int64_t age_ns = time_ns - process->row.start_ns;

		if (!job_process_is_application(process) ||
		    age_ns < process->cgroup_checked_at_age_ns * RECHECK_AGE_FACTOR)
			continue;
		process->cgroup_checked_at_age_ns = age_ns;
		watch_quotas_of(state, process->row.pid);
	}
	refresh(state);
}

static void save_quota(void *item, const struct collector_context *context)
{
	struct quota_state *state = item;
	struct profile_writer *writer = context->job->writer;

	refresh(state);
	if (state->memory_limit_bytes)
		profile_put_number(writer, "memory_limit_bytes", state->memory_limit_bytes);
	array_each (watched, &state->quotas) {
		const struct cgroup_quota *first = &watched->first, *latest = &watched->latest;
		const char *name = latest->directory;

		profile_put_reading(writer, "quota", name, "cores", latest->cores);
		profile_put_reading(writer, "quota", name, "periods",
				    latest->periods - first->periods);
		profile_put_reading(writer, "quota", name, "throttled_periods",
				    latest->throttled_periods - first->throttled_periods);
		profile_put_reading(writer, "quota", name, "throttled_s",
				    latest->throttled_s - first->throttled_s);
	}
}

static void close_quota(void *item)
{
	struct quota_state *state = item;

	array_each (watched, &state->quotas)
		free(watched->latest.directory);
	array_free(&state->quotas);
	free(state->last_paths);
	free(state);
}

const struct collector quota_collector = {
	.name = "quota",
	.gives = "CPU quotas and throttling",
	.is_slow = true,
	.open = open_quota,
	.tick = tick_quota,
	.save = save_quota,
	.close = close_quota,
};
