#include "capture/collectors/collector.h"

const struct collector *const collector_table[COLLECTOR_COUNT] = {
	&quota_collector, &numa_collector, &counters_collector,	  &energy_collector,
	&gpu_collector,	  &rdma_collector, &neighbours_collector, &memory_cgroup_collector,
};

static void note_absence(const struct collectors *collectors, int index, const struct error *error)
{
	profile_put_absence(collectors->context.job->writer, collector_table[index]->name,
			    error->cause);
}

void collectors_open(struct collectors *collectors, bool slow_ones)
{
	struct error error;

	for (int i = 0; i < COLLECTOR_COUNT; i++)
		if (collector_table[i]->is_slow == slow_ones &&
		    !(collectors->states[i] =
			      collector_table[i]->open(&collectors->context, &error)))
			note_absence(collectors, i, &error);
}

void collectors_expect(struct collectors *collectors, pid_t pid)
{
	struct error error;

	for (int i = 0; i < COLLECTOR_COUNT; i++) {
		const struct collector *collector = collector_table[i];

		if (!collectors->states[i] || !collector->expect ||
		    collector->expect(collectors->states[i], pid, &error))
			continue;
		note_absence(collectors, i, &error);
		collector->close(TAKE(collectors->states[i]));
	}
}

void collectors_tick(struct collectors *collectors, int64_t time_ns)
{
	for (int i = 0; i < COLLECTOR_COUNT; i++)
		if (collectors->states[i] && collector_table[i]->tick)
			collector_table[i]->tick(collectors->states[i], &collectors->context,
						 time_ns);
}

void collectors_save(struct collectors *collectors)
{
	for (int i = 0; i < COLLECTOR_COUNT; i++)
		if (collectors->states[i])
			collector_table[i]->save(collectors->states[i], &collectors->context);
}

void collectors_close(struct collectors *collectors)
{
	for (int i = 0; i < COLLECTOR_COUNT; i++)
		if (collectors->states[i])
			collector_table[i]->close(collectors->states[i]);
}
