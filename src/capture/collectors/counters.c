#include "host/counters.h"

#include "capture/collectors/collector.h"

static const char *const metrics[HARDWARE_COUNTERS] = {
	[COUNTER_CYCLES] = "cycles",
	[COUNTER_INSTRUCTIONS] = "instructions",
	[COUNTER_CACHE_REFERENCES] = "cache_references",
	[COUNTER_CACHE_MISSES] = "cache_misses",
	[COUNTER_BRANCH_MISSES] = "branch_misses",
};

struct counters_state {
	struct counters *counters;
	bool has_threads;
};

static void *open_counters(const struct collector_context *context, struct error *error)
{
	struct counters *counters = counters_open(hardware_events, HARDWARE_COUNTERS, error);

	return counters ? alloc_copy(&(struct counters_state){counters, !context->is_late},
				     sizeof(struct counters_state))
			: NULL;
}

/* The counters start at an exec, so they do not count the whorl that launches the command. */
static bool expect_job(void *state, pid_t pid, struct error *error)
{
	return counters_add(((struct counters_state *)state)->counters, pid, true, error);
}

/* Only once: a later thread inherits its counters, and would count twice. */
static void add_running_threads(void *item, const struct collector_context *context,
				int64_t time_ns)
{
	struct counters_state *state = item;

	(void)time_ns;
	if (state->has_threads)
		return;
	map_for_each (struct job_thread, thread, &context->job->threads)
		if (thread->row.tid && !thread->process->row.runtime)
			counters_add(state->counters, thread->row.tid, false, &(struct error){0});
	state->has_threads = true;
}

static void save_counters(void *state, const struct collector_context *context)
{
	struct profile_writer *writer = context->job->writer;

	for (int event = 0; event < HARDWARE_COUNTERS; event++) {
		struct counter_total total =
			counters_read(((struct counters_state *)state)->counters, event);

		profile_put_reading(writer, "counters", metrics[event], "count", total.count);
		profile_put_reading(writer, "counters", metrics[event], "counted_share",
				    total.counted_share);
		profile_put_reading(writer, "counters", metrics[event], "followed_s",
				    total.followed_s);
	}
}

static void close_counters(void *state)
{
	counters_close(((struct counters_state *)state)->counters);
	free(state);
}

const struct collector counters_collector = {
	.name = "counters",
	.gives = "cycles, instructions and cache misses",
	.open = open_counters,
	.expect = expect_job,
	.tick = add_running_threads,
	.save = save_counters,
	.close = close_counters,
};
