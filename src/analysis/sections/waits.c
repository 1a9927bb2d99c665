#include "analysis/sections/waits.h"

#include "analysis/code/call_sites.h"
#include "base/clock.h"
#include "base/text.h"

#define LISTED_EDGES 10
#define LEAST_OWN_SHARE 0.05
#define LEAST_SHARE_OF_RUN 0.01

static const char *const waited_for[WAKE_COUNT] = {
	[WAKE_BY_LOCK] = "lock",
	[WAKE_BY_WRITE] = "data",
	[WAKE_BY_READ] = "room",
	[WAKE_BY_END] = "end",
};

static void describe_stage(const struct wait_graph *graph, const char *const *programs, int32_t id,
			   struct stage_place place, struct fingerprint_stage *out)
{
	const struct code_paths *tree = &graph->code->tree;
	const struct wait_stage *stage = &graph->stages.items[id];
	int32_t path = path_in_application(tree, place.path) ?: place.path;

	text_set(&out->program,
		 programs[process_of(graph->code->profile, stage->first_thread)->id]);
	out->threads = stage->threads;
	/* The JVM's own frames say nothing about the Java code that called them. */
	if (place.frame || (path && !text_starts_with_any(path_function(tree, path)->object,
							  NAME_LIST("libjvm."))))
		place_describe(tree, place.frame ?: tree->paths.items[path].frame, &out->place);
}

/* Its waits would outnumber those that matter. */
static bool is_idle_helper(const struct wait_graph *graph, int32_t id)
{
	const struct profile *profile = graph->code->profile;
	const struct wait_stage *stage = &graph->stages.items[id];

	return stage->life_s - stage->woken_s < LEAST_OWN_SHARE * stage->life_s / stage->threads &&
	       !is_main_thread(profile, &profile->threads.items[stage->first_thread - 1]);
}

void describe_waits(const struct wait_graph *graph, const char *const *programs,
		    struct fingerprint *out)
{
	const struct profile *profile = graph->code->profile;

	if (graph->code->absence && !profile->wakers.count) {
		fingerprint_explain(out, waits, graph->code->absence);
		return;
	}
	schema_start_list(&out->waits);
	array_each (edge, &graph->edges) {
		if (out->waits.count == LISTED_EDGES ||
		    edge->time_s < LEAST_SHARE_OF_RUN * seconds(profile->wall_ns))
			break;
		if (is_idle_helper(graph, edge->waiter))
			continue;

		struct fingerprint_wait *row = schema_append(fingerprint_wait, &out->waits);

		describe_stage(graph, programs, edge->waiter, wait_graph_waiting_place(graph, edge),
			       &row->waiter);
		describe_stage(graph, programs, edge->holder,
			       wait_graph_working_place(graph, edge->holder), &row->holder);
		text_set(&row->waited_for, waited_for[edge->wake]);
		row->time_s = edge->time_s;
		row->waits = edge->count;
	}
	fingerprint_explain_rows(out, waits,
				 "a place needs a call stack, and its source needs "
				 "debug information");
}
