/* Simulates a queue for the start-up time of a worker, and decides how the pool should change. */
#pragma once

#include <stdbool.h>

#include "base/array.h"

struct resources {
	double cores, memory_bytes;
};

/* Tasks of one category and size. A figure that is not known is NAN. */
struct task_batch {
	double waiting;
	struct resources requested; /* a task that requests no cores takes a whole worker */
	struct resources used;
	double duration_s;
};

struct running_task {
	size_t batch, worker;
	double age_s;
};

struct forecast_worker {
	struct resources size;
	double ready_in_s; /* 0 if it is ready */
	bool is_own, is_leaving;
	/* The caller keeps this from one cycle to the next. */
	unsigned idle_cycles;
	bool should_leave;
};

struct pool_bounds {
	struct resources worker;
	struct resources capacity; /* what all tasks together may really use; NAN for no limit */
	double fewest, most;	   /* the bounds on whorl's own workers */
};

struct forecast {
	struct pool_bounds bounds;
	double startup_s;
	ARRAY(struct task_batch) batches; /* in the queue's order */
	ARRAY(struct running_task) running;
	ARRAY(struct forecast_worker) workers;

	/* The results. */
	size_t to_add;
	double remaining; /* tasks that will still be waiting */
	double too_large; /* those of them that do not fit on a new worker */
	double wanted;	  /* additional workers, before the bounds are applied */
	bool is_at_capacity;
};

void forecast_decide(struct forecast *forecast);
void forecast_free(struct forecast *forecast);
