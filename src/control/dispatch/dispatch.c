#include "control/dispatch/dispatch.h"

#include <unistd.h>

#include "control/decision.h"
#include "control/dispatch/front.h"
#include "control/govern/supervisor.h"

struct dispatcher {
	struct routes routes;
	struct node node;
};

static double tick(void *context)
{
	struct dispatcher *dispatcher = context;
	double pause_s;

	supervisor_tick(&dispatcher->node, &dispatcher->routes.node, &pause_s);
	return pause_s;
}

static void add_metrics(void *context, struct metric_set *set)
{
	struct dispatcher *dispatcher = context;

	routes_add_metrics(&dispatcher->routes, set);
	supervisor_add_metrics(&dispatcher->node, set);
}

/* One that governs nothing needs no state, unless a crash has left some. */
static bool needs_state(const struct control_options *options, const struct routes *routes)
{
	return !options->is_dry &&
	       (routes->node.containers.count || !access(options->state_folder, W_OK));
}

bool dispatch(const struct control_options *options, struct error *error)
{
	CLEANUP(state_close) struct state state = {0};
	struct originals originals = {0};
	struct dispatcher dispatcher = {.node.originals = &originals};
	struct front *front = NULL;

	control_prepare(options);
	control_allow_many_files();

	bool is_read = routes_read(&dispatcher.routes, options->config, error);
	bool is_well = (!needs_state(options, &dispatcher.routes) ||
			state_open(&state, options->state_folder, error)) &&
		       originals_open(&originals, &state, error) && is_read &&
		       (front = front_start(&dispatcher.routes, error));

	if (is_well) {
		supervisor_adopt_terms(&dispatcher.node, &dispatcher.routes.node);
		decision_log(options->config, "listen", NULL, "requests are taken at %s",
			     dispatcher.routes.listen);
		is_well = control_run(options,
				      &(struct control_hooks){&dispatcher, tick, NULL, add_metrics},
				      error);
	}
	/* The last requests are worked off without a quota. */
	supervisor_close(&dispatcher.node);
	if (front)
		front_stop(front);
	routes_free(&dispatcher.routes);
	return originals_close(&originals, is_well ? error : &(struct error){0}) && is_well;
}
