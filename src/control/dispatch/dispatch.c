#include "control/dispatch/dispatch.h"

#include <unistd.h>

#include "control/decision.h"
#include "control/dispatch/proxy.h"
#include "control/govern/supervisor.h"

struct dispatcher {
	struct routes routes;
	struct governed_node node;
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

/* Without governed back ends, the state folder is needed only to clean up after a crash. */
static bool needs_state(const struct control_options *options, const struct routes *routes)
{
	return !options->context->is_dry_run &&
	       (routes->node.containers.count || !access(options->state_folder, W_OK));
}

bool dispatch(const struct control_options *options, struct error *error)
{
	CLEANUP(state_close) struct control_state state = {0};
	struct undo_log undo = {0};
	struct dispatcher dispatcher = {.node.undo = &undo};
	struct proxy *proxy = NULL;

	control_block_signals();
	control_raise_file_limit();

	bool is_read = routes_read(&dispatcher.routes, options->context, options->config, error);
	bool is_ok = (!needs_state(options, &dispatcher.routes) ||
		      state_open(&state, options->state_folder, error)) &&
		     undo_open(&undo, options->context, &state, error) && is_read &&
		     (proxy = proxy_start(&dispatcher.routes, error));

	if (is_ok) {
		supervisor_configure(&dispatcher.node, &dispatcher.routes.node);
		decision_log(options->context, options->config, "listen", NULL,
			     "accepting requests at %s", dispatcher.routes.config.listen);
		is_ok = control_run(
			options,
			&(struct control_hooks){&dispatcher, tick, NULL, add_metrics, false},
			error);
	}
	/* Lift the quotas first, so that the remaining requests finish quickly. */
	supervisor_close(&dispatcher.node);
	if (proxy)
		proxy_stop(proxy);
	routes_free(&dispatcher.routes);
	return undo_close(&undo, is_ok ? error : &(struct error){0}) && is_ok;
}
