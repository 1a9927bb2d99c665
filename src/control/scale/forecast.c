#include "control/scale/forecast.h"

#include <math.h>

/* A queue lets a smaller task pass one that does not fit, but looks only so far. */
#define LOOK_AHEAD 16
/* Between two stages of a workflow the queue is empty for a moment. */
#define NEEDLESS_CYCLES 2
#define SHORTEST_S 0.001
#define SLACK 1e-6
/* A worker is still worth having if three quarters of it fit. */
#define CAPACITY_SLACK 0.25

/* Room that comes free on a worker. */
struct release {
	double at_s;
	size_t worker;
	struct size size;
};

struct batch_state {
	double waiting, duration_s;
	size_t next; /* that waits, and fits some worker */
};

struct worker_state {
	struct size room;
	bool is_needed;
};

struct play {
	struct forecast *forecast;
	struct batch_state *batches;
	struct worker_state *workers;
	size_t first_batch;
	ARRAY(struct release) heap;
};

static void push(struct play *play, struct release release)
{
	if (release.at_s > play->forecast->startup_s)
		return;

	size_t at = array_push(&play->heap, release) - play->heap.items;

	for (; at && play->heap.items[(at - 1) / 2].at_s > release.at_s; at = (at - 1) / 2)
		play->heap.items[at] = play->heap.items[(at - 1) / 2];
	play->heap.items[at] = release;
}

static struct release pop(struct play *play)
{
	struct release *items = play->heap.items, first = items[0],
		       last = items[--play->heap.count];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < play->heap.count; at = child) {
		child += child + 1 < play->heap.count && items[child + 1].at_s < items[child].at_s;
		if (items[child].at_s >= last.at_s)
			break;
		items[at] = items[child];
	}
	items[at] = last;
	return first;
}

static struct size size_on(const struct batch_of_tasks *batch, struct size worker)
{
	return (struct size){batch->asked.cores > 0 ? batch->asked.cores : worker.cores,
			     fmax(batch->asked.memory_bytes, 0)};
}

/* The part of a new worker that one task takes, given that tasks are not split. Over 1 if none
 * fits. */
static double share_of(const struct batch_of_tasks *batch, struct size worker)
{
	struct size size = size_on(batch, worker);

	return 1 / floor(fmin(worker.cores / size.cores, worker.memory_bytes / size.memory_bytes) +
			 SLACK);
}

static void take(struct play *play, size_t worker, struct size size, double until_s)
{
	play->workers[worker].room.cores -= size.cores;
	play->workers[worker].room.memory_bytes -= size.memory_bytes;
	play->workers[worker].is_needed = true;
	push(play, (struct release){until_s, worker, size});
}

static bool fits(struct size size, struct size room)
{
	return size.cores <= room.cores + SLACK && !(size.memory_bytes > room.memory_bytes);
}

static void fill(struct play *play, size_t worker, double now_s)
{
	const struct forecast *forecast = play->forecast;
	const struct size *room = &play->workers[worker].room;
	size_t *link = &play->first_batch;

	for (int passed = 0;
	     *link < forecast->batches.count && passed < LOOK_AHEAD && room->cores > SLACK;) {
		struct batch_state *batch = &play->batches[*link];
		struct size size = size_on(&forecast->batches.items[*link],
					   forecast->workers.items[worker].size);

		for (; batch->waiting && fits(size, *room); batch->waiting--)
			take(play, worker, size, now_s + batch->duration_s);
		if (batch->waiting) {
			link = &batch->next;
			passed++;
		} else {
			*link = batch->next;
		}
	}
}

/* Tasks that are too large for every worker stand in no other's way. */
static void line_up(struct play *play)
{
	const struct forecast *forecast = play->forecast;
	struct size largest = {0, 0};

	array_each (worker, &forecast->workers) {
		largest.cores = fmax(largest.cores, worker->size.cores);
		largest.memory_bytes =
			isnan(worker->size.memory_bytes)
				? INFINITY
				: fmax(largest.memory_bytes, worker->size.memory_bytes);
	}
	play->first_batch = forecast->batches.count;
	for (size_t i = forecast->batches.count; i--;)
		if (play->batches[i].waiting &&
		    fits(size_on(&forecast->batches.items[i], largest), largest)) {
			play->batches[i].next = play->first_batch;
			play->first_batch = i;
		}
}

/* What has run for a time and is not known to end is taken to be half done. */
static void begin(struct play *play)
{
	const struct forecast *forecast = play->forecast;

	for (size_t i = 0; i < forecast->batches.count; i++) {
		const struct batch_of_tasks *batch = &forecast->batches.items[i];

		play->batches[i] = (struct batch_state){
			batch->waiting,
			.duration_s = isnan(batch->duration_s)
					      ? forecast->startup_s
					      : fmax(batch->duration_s, SHORTEST_S)};
	}
	array_each (task, &forecast->running)
		if (isnan(forecast->batches.items[task->batch].duration_s))
			play->batches[task->batch].duration_s =
				fmax(play->batches[task->batch].duration_s, 2 * task->age_s);
	for (size_t i = 0; i < forecast->workers.count; i++) {
		play->workers[i].room = forecast->workers.items[i].size;
		push(play, (struct release){
				   fmin(forecast->workers.items[i].ready_in_s, forecast->startup_s),
				   i,
				   {0, 0}});
	}
	array_each (task, &forecast->running)
		take(play, task->worker,
		     size_on(&forecast->batches.items[task->batch],
			     forecast->workers.items[task->worker].size),
		     fabs(play->batches[task->batch].duration_s - task->age_s));
}

static void play_forward(struct play *play)
{
	while (play->heap.count) {
		struct release release = pop(play);

		play->workers[release.worker].room.cores += release.size.cores;
		play->workers[release.worker].room.memory_bytes += release.size.memory_bytes;
		if (!play->forecast->workers.items[release.worker].is_leaving)
			fill(play, release.worker, release.at_s);
	}
}

/* A new worker should get as much work as it took time to start, so short tasks count for less. */
static void count_wanted(struct play *play)
{
	struct forecast *forecast = play->forecast;

	for (size_t i = 0; i < forecast->batches.count; i++) {
		double share = share_of(&forecast->batches.items[i], forecast->bounds.worker),
		       waiting = play->batches[i].waiting;

		forecast->remaining += waiting;
		if (share > 1)
			forecast->too_large += waiting;
		else
			forecast->wanted +=
				waiting * share *
				fmin(play->batches[i].duration_s / forecast->startup_s, 1);
	}
	forecast->wanted = fmax(ceil(forecast->wanted - SLACK), 0);
}

/* By what the waiting tasks really use, or else by what they ask for. */
static double count_affordable(const struct play *play)
{
	const struct forecast *forecast = play->forecast;
	const struct pool_bounds *bounds = &forecast->bounds;
	double worker_s = 0, core_s = 0, worker_bytes = 0;

	for (size_t i = 0; i < forecast->batches.count; i++) {
		const struct batch_of_tasks *batch = &forecast->batches.items[i];
		struct size asked = size_on(batch, bounds->worker);
		double share = share_of(batch, bounds->worker),
		       task_s = batch->waiting * play->batches[i].duration_s;

		if (share > 1 || !task_s)
			continue;
		worker_s += task_s * share;
		core_s += task_s * (isnan(batch->used.cores) ? asked.cores : batch->used.cores);
		worker_bytes = fmax(worker_bytes,
				    (isnan(batch->used.memory_bytes) ? asked.memory_bytes
								     : batch->used.memory_bytes) /
					    share);
	}

	double count = fmin(bounds->capacity.cores * worker_s / core_s + CAPACITY_SLACK,
			    bounds->capacity.memory_bytes / worker_bytes);

	return isnan(count) ? INFINITY : fmax(floor(count), 1);
}

/* The newest leave first, so one that is still starting goes before one that is ready. */
static void resize(struct play *play)
{
	struct forecast *forecast = play->forecast;
	double own = 0, staying = 0, affordable = count_affordable(play);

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

		worker->needless_cycles = play->workers[i].is_needed || forecast->wanted
						  ? 0
						  : worker->needless_cycles + 1;
		worker->should_leave = worker->is_own && !worker->is_leaving &&
				       worker->needless_cycles >= NEEDLESS_CYCLES &&
				       staying > forecast->bounds.fewest;
		staying -= worker->should_leave;
	}
}

void forecast_decide(struct forecast *forecast)
{
	struct play play = {
		forecast, alloc_zeroed(forecast->batches.count + 1, sizeof(struct batch_state)),
		.workers = alloc_zeroed(forecast->workers.count + 1, sizeof(struct worker_state))};

	forecast->remaining = forecast->too_large = forecast->wanted = 0;
	begin(&play);
	line_up(&play);
	play_forward(&play);
	count_wanted(&play);
	resize(&play);
	free(play.batches);
	free(play.workers);
	array_free(&play.heap);
}

void forecast_free(struct forecast *forecast)
{
	array_free(&forecast->batches);
	array_free(&forecast->running);
	array_free(&forecast->workers);
}
