/*
 * A simulation: the scaler's own decisions, on a model of a queue and of one-core workers.
 * Usage: replay MAX_WORKERS STARTUP_S INTERVAL_S COUNT:SECONDS...
 * Each stage waits for the one before it, and its duration is known once one of its tasks has
 * ended.
 */
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "control/scale/forecast.h"

#define STEPS_PER_CYCLE 20

struct worker {
	double ready_s, began_s; /* the second is NAN while it is idle */
	unsigned idle_cycles;
};

struct world {
	ARRAY(struct worker) workers;
	double now_s, startup_s, most;
	double waiting, unfinished, duration_s;
	bool is_measured;
	double waste_s, max_decision_s, max_seen;
};

static void decide(struct world *world)
{
	CLEANUP(forecast_free)
	struct forecast forecast = {{{1, NAN}, {NAN, NAN}, 0, world->most},
				    .startup_s = world->startup_s};
	double start_s = clock_now_s();
	size_t kept = 0;

	array_push(&forecast.batches, {world->waiting,
				       {1, NAN},
				       {NAN, NAN},
				       world->is_measured ? world->duration_s : NAN});
	array_each (worker, &world->workers) {
		if (!isnan(worker->began_s))
			array_push(&forecast.running,
				   {0, forecast.workers.count, world->now_s - worker->began_s});
		array_push(&forecast.workers, {{1, NAN},
					       fmax(worker->ready_s - world->now_s, 0),
					       true,
					       .idle_cycles = worker->idle_cycles});
	}
	forecast_decide(&forecast);
	world->max_decision_s = fmax(world->max_decision_s, clock_now_s() - start_s);
	array_each (worker, &world->workers) {
		const struct forecast_worker *row =
			&forecast.workers.items[worker - world->workers.items];

		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each has a row */
		worker->idle_cycles = row->idle_cycles;
		if (!row->should_leave)
			world->workers.items[kept++] = *worker;
	}
	world->workers.count = kept;
	for (size_t i = 0; i < forecast.to_add; i++)
		array_push(&world->workers, {world->now_s + world->startup_s, NAN, 0});
	world->max_seen = fmax(world->max_seen, world->workers.count);
}

static void work(struct world *world, double step_s)
{
	array_each (worker, &world->workers) {
		double free_s = world->now_s;

		if (world->now_s >= worker->began_s + world->duration_s) {
			free_s = worker->began_s + world->duration_s;
			worker->began_s = NAN;
			world->unfinished--;
			world->is_measured = true;
		}
		if (!isnan(worker->began_s) || world->now_s < worker->ready_s)
			continue;
		worker->began_s = world->waiting ? free_s : NAN;
		world->waste_s += world->waiting ? 0 : step_s;
		world->waiting -= world->waiting > 0;
	}
	world->now_s += step_s;
}

int main(int count, char **arguments)
{
	if (count < 5)
		return 2;

	struct world world = {.most = strtod(arguments[1], NULL),
			      .startup_s = strtod(arguments[2], NULL)};
	double step_s = strtod(arguments[3], NULL) / STEPS_PER_CYCLE;
	long step = 0;

	for (int i = 4; i < count; i++) {
		char *colon;

		world.waiting = world.unfinished = strtod(arguments[i], &colon);
		world.duration_s = strtod(colon + 1, NULL);
		for (world.is_measured = false; world.unfinished > 0; work(&world, step_s))
			if (step++ % STEPS_PER_CYCLE == 0)
				decide(&world);
	}
	printf("{\"makespan_s\": %f, \"waste_s\": %f, \"most_workers\": %.0f, "
	       "\"longest_decision_s\": %f}\n",
	       world.now_s, world.waste_s, world.max_seen, world.max_decision_s);
	array_free(&world.workers);
	return 0;
}
