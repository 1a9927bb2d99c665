/*
 * Who waits for whom. Threads that do the same work form a stage. A stage that ends a wait may only
 * pass on what it waited for itself, so each wait is followed to the busiest stage behind it.
 */
#pragma once

#include "analysis/code/code_profile.h"

/* Times are summed over its threads. */
struct wait_stage {
	int64_t first_thread;
	int64_t start_ns, end_ns;
	double life_s, woken_s; /* without waits for children; the part that other threads ended */
	double alive_s;		/* in which it had any thread; this is not a sum */
	double threads;		/* at a time, while it had any */
	int started;		/* threads, in all */
	/* The stage whose threads it starts and joins for each batch, or 0, and that waiting. */
	int32_t workers;
	double joining_s;
};

struct wait_edge {
	int32_t waiter, holder;
	enum wake wake;	   /* of the waiter's own waits */
	bool is_held_back; /* on the way, a stage waited for room rather than for input */
	double time_s, count;
};

struct wait_graph {
	const struct code_profile *code;
	ARRAY(struct wait_stage) stages; /* by id, from 1 */
	int32_t *stage_of_thread;	 /* 0 for launchers and runtimes' housekeeping */
	ARRAY(struct wait_edge) edges;	 /* the longest first */
};

struct wait_graph wait_graph_build(const struct code_profile *code,
				   const struct attribution *attribution,
				   const struct process_class *processes,
				   const char *const *programs);
void wait_graph_free(struct wait_graph *graph);

struct stage_place {
	int32_t frame; /* in the user's code, or 0 */
	int32_t path;  /* the one with the most time there, or 0 */
	int32_t stack; /* of that path's samples */
};

/* Where the edge's waiter waits the longest. */
struct stage_place wait_graph_waiting_place(const struct wait_graph *graph,
					    const struct wait_edge *edge);
/* Where a stage spends the most time, other than in waiting for threads of the job. */
struct stage_place wait_graph_working_place(const struct wait_graph *graph, int32_t stage);
