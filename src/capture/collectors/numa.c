/* Where the memory lies, and how much of it is on the node where its process runs. */
#include "host/numa.h"

#include <sys/param.h>

#include "base/clock.h"
#include "capture/collectors/collector.h"

#define MIN_PAUSE_NS (500 * MILLISECOND_NS)
/* The pause after a poll is this many times as long as the poll took. */
#define PAUSE_PER_COST 500
/*
 * A young job gets shorter pauses, or one poll during its start-up would represent the whole run.
 */
#define MIN_PAUSE_PER_COST 20
#define POLLS_PER_AGE 2

/* Sums over all polls, each weighted by the time that it represents. */
struct numa_state {
	const struct machine *machine;
	int64_t last_poll_ns, next_poll_ns;
	double weight;
	ARRAY(double) by_node;
	double local, located;
};

static void *open_numa(const struct collector_context *context, struct error *error)
{
	struct numa_state state = {.machine = context->machine, .next_poll_ns = MIN_PAUSE_NS};

	if (context->machine->numa_nodes > 1)
		return alloc_copy(&state, sizeof(state));
	error_set(error, "this machine has a single NUMA node");
	return NULL;
}

static void poll_process(struct numa_state *state, struct job_process *process)
{
	const struct machine *machine = state->machine;
	numa_bytes bytes = {0};
	struct error ignored;
	double total = 0, local = 0, samples = 0;

	numa_read("", process->row.pid, &bytes, &ignored);
	for (size_t node = 0; node < bytes.count; node++) {
		if (node == state->by_node.count)
			array_push(&state->by_node, {0});
		state->by_node.items[node] += state->weight * bytes.items[node];
		total += bytes.items[node];
	}
	for (size_t cpu = 0; cpu < MIN(process->samples_by_cpu.count, machine->node_of_cpu.count);
	     cpu++) {
		size_t node = machine->node_of_cpu.items[cpu];

		samples += process->samples_by_cpu.items[cpu];
		if (node < bytes.count)
			local += (double)process->samples_by_cpu.items[cpu] * bytes.items[node];
	}
	if (samples) {
		state->local += state->weight * local / samples;
		state->located += state->weight * total;
	}
	process->samples_by_cpu.count = 0;
	array_free(&bytes);
}

static void poll_numa(void *item, const struct collector_context *context, int64_t time_ns)
{
	struct numa_state *state = item;
	struct cpu_limit *cpu_limit = &context->job->cpu_limit;

	if (time_ns < state->next_poll_ns)
		return;
	state->next_poll_ns = time_ns + MIN_PAUSE_NS;
	if (!cpu_limit_allows(cpu_limit, OPTIONAL_NUMA_MAPS))
		return;

	struct cpu_timer timer = cpu_limit_start(cpu_limit, OPTIONAL_NUMA_MAPS);

	state->weight = seconds(time_ns - state->last_poll_ns);
	map_for_each (struct job_process, process, &context->job->processes)
		if (job_process_is_application(process))
			poll_process(state, process);
	state->last_poll_ns = time_ns;

	int64_t cost_ns = cpu_limit_stop(cpu_limit, &timer);
	int64_t pause_ns = MIN(cost_ns * PAUSE_PER_COST,
			       MAX(time_ns / POLLS_PER_AGE, cost_ns * MIN_PAUSE_PER_COST));

	state->next_poll_ns = time_ns + MAX(pause_ns, MIN_PAUSE_NS);
}

static void save_numa(void *item, const struct collector_context *context)
{
	struct numa_state *state = item;
	struct profile_writer *writer = context->job->writer;

	for (size_t node = 0; node < state->by_node.count; node++) {
		AUTO_FREE char *name = alloc_printf("%zu", node);

		profile_put_reading(writer, "numa", name, "byte_seconds",
				    state->by_node.items[node]);
	}
	if (state->located)
		profile_put_reading(writer, "numa", "", "local_share",
				    state->local / state->located);
}

static void close_numa(void *state)
{
	array_free(&((struct numa_state *)state)->by_node);
	free(state);
}

const struct collector numa_collector = {
	.name = "numa",
	.gives = "the placement of memory on NUMA nodes",
	.is_slow = true,
	.open = open_numa,
	.tick = poll_numa,
	.save = save_numa,
	.close = close_numa,
};
