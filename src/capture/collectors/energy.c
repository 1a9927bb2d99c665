#include "base/clock.h"
#include "capture/collectors/collector.h"
#include "host/rapl.h"

struct energy_state {
	struct rapl *rapl;
	double first_busy_s;
};

static void *open_energy(const struct collector_context *context, struct error *error)
{
	struct energy_state state = {rapl_open("", seconds(clock_now_ns()), error), 0};

	(void)context;
	if (!state.rapl)
		return NULL;
	if (machine_busy_s("", &state.first_busy_s, error))
		return alloc_copy(&state, sizeof(state));
	rapl_close(state.rapl);
	return NULL;
}

static void save_energy(void *item, const struct collector_context *context)
{
	struct energy_state *state = item;
	struct profile_writer *writer = context->job->writer;
	struct rapl_energy energy = rapl_poll(state->rapl, seconds(clock_now_ns()));
	struct error ignored;
	double busy_s;

	profile_put_reading(writer, "energy", "", "package_j", energy.package_j);
	profile_put_reading(writer, "energy", "", "dram_j", energy.dram_j);
	if (machine_busy_s("", &busy_s, &ignored))
		profile_put_reading(writer, "energy", "", "node_busy_s",
				    busy_s - state->first_busy_s);
}

static void close_energy(void *state)
{
	rapl_close(((struct energy_state *)state)->rapl);
	free(state);
}

const struct collector energy_collector = {
	.name = "energy",
	.gives = "energy of the processors and memory",
	.open = open_energy,
	.save = save_energy,
	.close = close_energy,
};
