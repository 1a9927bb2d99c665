#include "control/scale/forecast.h"

#include <math.h>

/* A queue backfills smaller tasks past one that does not fit, but looks only this far ahead. */
#define LOOK_AHEAD 16
/* A worker must be idle this often in a row, since a queue is briefly empty between two stages. */
#define IDLE_CYCLES 2
#define SHORTEST_S 0.001
#define SLACK 1e-6
/* A worker is still worth having if three quarters of it fit. */
#define CAPACITY_SLACK 0.25

/* Resources that a task releases when it ends. */
struct task_release {
	double at_s;
	size_t worker;
	struct resources size;
};

struct batch_state {
	double waiting, duration_s;
	size_t next; /* the next batch that is waiting and fits some worker */
};

struct worker_state {
	struct resources available;
	bool is_needed;
};

struct queue_simulation {
	struct forecast *forecast;
	struct batch_state *batches;
	struct worker_state *workers;
	size_t first_batch;
	ARRAY(struct task_release) heap;
};

static void push(struct queue_simulation *simulation, struct task_release release)
{
	if (release.at_s > simulation->forecast->startup_s)
		return;

	size_t at = array_push(&simulation->heap, release) - simulation->heap.items;

	for (; at && simulation->heap.items[(at - 1) / 2].at_s > release.at_s; at = (at - 1) / 2)
		simulation->heap.items[at] = simulation->heap.items[(at - 1) / 2];
	simulation->heap.items[at] = release;
}

static struct task_release pop(struct queue_simulation *simulation)
{
	struct task_release *items = simulation->heap.items, first = items[0],
			    last = items[--simulation->heap.count];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < simulation->heap.count; at = child) {
		child += child + 1 < simulation->heap.count &&
			 items[child + 1].at_s < items[child].at_s;
		if (items[child].at_s >= last.at_s)
			break;
		items[at] = items[child];
	}
	items[at] = last;
	return first;
}

static struct resources size_on(const struct task_batch *batch, struct resources worker)
{
	return (struct resources){batch->requested.cores > 0 ? batch->requested.cores
							     : worker.cores,
				  fmax(batch->requested.memory_bytes, 0)};
}

/* The share of a new worker that one task takes. It is above 1 if the task does not fit. */
static double share_of(const struct task_batch *batch, struct resources worker)
{
	struct resources size = size_on(batch, worker);

	return 1 / floor(fmin(worker.cores / size.cores, worker.memory_bytes / size.memory_bytes) +
			 SLACK);
}

static void take(struct queue_simulation *simulation, size_t worker, struct resources size,
		 double until_s)
{
	simulation->workers[worker].available.cores -= size.cores;
	simulation->workers[worker].available.memory_bytes -= size.memory_bytes;
	simulation->workers[worker].is_needed = true;
	push(simulation, (struct task_release){until_s, worker, size});
}

static bool fits(struct resources size, struct resources available)
{
	return size.cores <= available.cores + SLACK &&
	       !(size.memory_bytes > available.memory_bytes);
}

static void fill(struct queue_simulation *simulation, size_t worker, double now_s)
{
	const struct forecast *forecast = simulation->forecast;
	const struct resources *available = &simulation->workers[worker].available;
	size_t *link = &simulation->first_batch;

	for (int passed = 0;
	     *link < forecast->batches.count && passed < LOOK_AHEAD && available->cores > SLACK;) {
		struct batch_state *batch = &simulation->batches[*link];
		struct resources size = size_on(&forecast->batches.items[*link],
						forecast->workers.items[worker].size);

		for (; batch->waiting && fits(size, *available); batch->waiting--)
			take(simulation, worker, size, now_s + batch->duration_s);
		if (batch->waiting) {
			link = &batch->next;
			passed++;
		} else {
			*link = batch->next;
		}
	}
}

/* Links the waiting batches in order. Tasks that fit no worker are left out, so they block none. */
static void link_batches(struct queue_simulation *simulation)
{
	const struct forecast *forecast = simulation->forecast;
	struct resources largest = {0, 0};

	array_each (worker, &forecast->workers) {
		largest.cores = fmax(largest.cores, worker->size.cores);
		largest.memory_bytes =
			isnan(worker->size.memory_bytes)
				? INFINITY
				: fmax(largest.memory_bytes, worker->size.memory_bytes);
	}
	simulation->first_batch = forecast->batches.count;
	for (size_t i = forecast->batches.count; i--;)
		if (simulation->batches[i].waiting &&
		    fits(size_on(&forecast->batches.items[i], largest), largest)) {
			simulation->batches[i].next = simulation->first_batch;
			simulation->first_batch = i;
		}
}

/* A running task whose duration is not known is assumed to be half done. */
static void begin(struct queue_simulation *simulation)
{
	const struct forecast *forecast = simulation->forecast;

	for (size_t i = 0; i < forecast->batches.count; i++) {
		const struct task_batch *batch = &forecast->batches.items[i];

		simulation->batches[i] = (struct batch_state){
			batch->waiting,
			.duration_s = isnan(batch->duration_s)
					      ? forecast->startup_s
					      : fmax(batch->duration_s, SHORTEST_S)};
	}
	array_each (task, &forecast->running)
		if (isnan(forecast->batches.items[task->batch].duration_s))
			simulation->batches[task->batch].duration_s =
				fmax(simulation->batches[task->batch].duration_s, 2 * task->age_s);
	for (size_t i = 0; i < forecast->workers.count; i++) {
		simulation->workers[i].available = forecast->workers.items[i].size;
		push(simulation, (struct task_release){fmin(forecast->workers.items[i].ready_in_s,
							    forecast->startup_s),
						       i,
						       {0, 0}});
	}
	array_each (task, &forecast->running)
		take(simulation, task->worker,
		     size_on(&forecast->batches.items[task->batch],
			     forecast->workers.items[task->worker].size),
		     fabs(simulation->batches[task->batch].duration_s - task->age_s));
}

static void simulate(struct queue_simulation *simulation)
{
	while (simulation->heap.count) {
		struct task_release release = pop(simulation);

		simulation->workers[release.worker].available.cores += release.size.cores;
		simulation->workers[release.worker].available.memory_bytes +=
			release.size.memory_bytes;
		if (!simulation->forecast->workers.items[release.worker].is_leaving)
			fill(simulation, release.worker, release.at_s);
	}
}

/* A new worker should get at least its start-up time in work, so short tasks count for less. */
static void count_wanted(struct queue_simulation *simulation)
{
	struct forecast *forecast = simulation->forecast;

	for (size_t i = 0; i < forecast->batches.count; i++) {
		double share = share_of(&forecast->batches.items[i], forecast->bounds.worker),
		       waiting = simulation->batches[i].waiting;

		forecast->remaining += waiting;
		if (share > 1)
			forecast->too_large += waiting;
		else
			forecast->wanted +=
				waiting * share *
				fmin(simulation->batches[i].duration_s / forecast->startup_s, 1);
	}
	forecast->wanted = fmax(ceil(forecast->wanted - SLACK), 0);
}

/*
 * The number of workers that fit the capacity, by what tasks really use if that is known, and
 * otherwise by what they request.
 */
static double count_affordable(const struct queue_simulation *simulation)
{
	const struct forecast *forecast = simulation->forecast;
	const struct pool_bounds *bounds = &forecast->bounds;
	double worker_s = 0, core_s = 0, worker_bytes = 0;

	for (size_t i = 0; i < forecast->batches.count; i++) {
		const struct task_batch *batch = &forecast->batches.items[i];
		struct resources requested = size_on(batch, bounds->worker);
		double share = share_of(batch, bounds->worker),
		       task_s = batch->waiting * simulation->batches[i].duration_s;

		if (share > 1 || !task_s)
			continue;
		worker_s += task_s * share;
		core_s += task_s * (isnan(batch->used.cores) ? requested.cores : batch->used.cores);
		worker_bytes = fmax(worker_bytes,
				    (isnan(batch->used.memory_bytes) ? requested.memory_bytes
								     : batch->used.memory_bytes) /
					    share);
	}

	double count = fmin(bounds->capacity.cores * worker_s / core_s + CAPACITY_SLACK,
			    bounds->capacity.memory_bytes / worker_bytes);

	return isnan(count) ? INFINITY : fmax(floor(count), 1);
}

/* The newest leave first, so one that is still starting goes before one that is ready. */
static void resize(struct queue_simulation *simulation)
{
	struct forecast *forecast = simulation->forecast;
	double own = 0, staying = 0, affordable = count_affordable(simulation);

	array_each (worker, &forecast->workers) {
		own += worker->is_own;
		staying += worker->is_own && !worker->is_leaving;
	}
	forecast->is_at_capacity = forecast->wanted && own + forecast->wanted > affordable &&
				   affordable < forecast->bounds.most;
	forecast->to_add = fmax(fmin(fmax(fmin(forecast->wanted, affordable - own),
					  forecast->bounds.fewest - staying),
				     forecast->bounds.most - own),
				0);
	for (size_t i = forecast->workers.count; i--;) {
		struct forecast_worker *worker = &forecast->workers.items[i];

		worker->idle_cycles = simulation->workers[i].is_needed || forecast->wanted
					      ? 0
					      : worker->idle_cycles + 1;
		worker->should_leave = worker->is_own && !worker->is_leaving &&
				       worker->idle_cycles >= IDLE_CYCLES &&
				       staying > forecast->bounds.fewest;
		staying -= worker->should_leave;
	}
}

void forecast_decide(struct forecast *forecast)
{
	struct queue_simulation simulation = {
		forecast, alloc_zeroed(forecast->batches.count + 1, sizeof(struct batch_state)),
		.workers = alloc_zeroed(forecast->workers.count + 1, sizeof(struct worker_state))};

	forecast->remaining = forecast->too_large = forecast->wanted = 0;
	begin(&simulation);
	link_batches(&simulation);
	simulate(&simulation);
	count_wanted(&simulation);
	resize(&simulation);
	free(simulation.batches);
	free(simulation.workers);
	array_free(&simulation.heap);
}

void forecast_free(struct forecast *forecast)
{
	array_free(&forecast->batches);
	array_free(&forecast->running);
	array_free(&forecast->workers);
}
