#include "control/govern/govern.h"

#include "base/log.h"
#include "control/colocate/job_queue.h"
#include "control/decision.h"
#include "control/govern/supervisor.h"

/* Best-effort jobs are throttled once a container has missed its goal this often in a row. */
#define VIOLATIONS_TO_THROTTLE 2

struct governor {
	const char *path;
	struct govern_settings *settings;
	struct governed_node node;
	struct job_queue queue;
};

static bool take_config(struct governor *governor, struct error *error)
{
	struct govern_settings *settings = govern_settings_read(governor->path, error);
	struct governed_node *node = &governor->node;

	if (!settings)
		return false;
	if (settings->node.containers.count && !node->serving.object &&
	    !serving_load(&node->serving, &node->probe_error))
		log_warning("cannot measure response times: %s", node->probe_error.cause);
	supervisor_configure(node, &settings->node);
	job_queue_configure(&governor->queue, &settings->best_effort);
	govern_settings_free(governor->settings);
	governor->settings = settings;
	return true;
}

static void reload(void *context)
{
	struct governor *governor = context;
	struct error error;

	if (take_config(governor, &error))
		decision_log(governor->node.undo->context, governor->path, "reload", NULL,
			     "the config was read again");
	else
		decision_log(
			governor->node.undo->context, governor->path, "keep", NULL,
			"the new config is invalid, so the previous one stays in force: %s. %s",
			error.cause, error.remedy);
}

static double tick(void *context)
{
	struct governor *governor = context;
	const struct node_settings *settings = &governor->settings->node;
	struct foreground foreground = {.capacity_cores = settings->capacity_cores};
	double pause_s;

	if (!supervisor_tick(&governor->node, settings, &pause_s))
		return pause_s;
	array_each (each, &governor->node.containers) {
		const struct governed_container *container = *each;

		if (!container->cgroup.path)
			continue;
		foreground.load_cores += container->controller.load_cores;
		foreground.has_unmeasured |= !container->sensor.whole.seconds;
		array_push(&foreground.cgroups, {&container->cgroup});
		if (container->settings->memory_sensitive.is_true)
			foreground.sensitive = container->settings->name;
		if (container->unfixable_violations >= VIOLATIONS_TO_THROTTLE) {
			foreground.violator = container->settings->name;
			foreground.has_new_violation |= !isnan(container->sample.ratio);
		}
	}
	job_queue_tick(&governor->queue, &foreground);
	array_free(&foreground.cgroups);
	return pause_s;
}

static void add_metrics(void *context, struct metric_set *set)
{
	struct governor *governor = context;

	supervisor_add_metrics(&governor->node, set);
	job_queue_add_metrics(&governor->queue, set);
}

bool govern(const struct control_options *options, struct error *error)
{
	CLEANUP(state_close) struct control_state state = {0};
	struct undo_log undo = {0};
	struct governor governor = {options->config, .node.undo = &undo};

	control_block_signals();
	control_raise_file_limit();

	/* Undo what a crash left before reading the config, which may have become invalid since. */
	bool is_ok = (options->context->is_dry_run ||
		      state_open(&state, options->state_folder, error)) &&
		     undo_open(&undo, options->context, &state, error) &&
		     job_queue_open(&governor.queue, &undo, "", error) &&
		     take_config(&governor, error);

	is_ok = is_ok &&
		control_run(options,
			    &(struct control_hooks){&governor, tick, reload, add_metrics, false},
			    error);
	job_queue_close(&governor.queue);
	supervisor_close(&governor.node);
	govern_settings_free(governor.settings);
	return undo_close(&undo, is_ok ? error : &(struct error){0}) && is_ok;
}
