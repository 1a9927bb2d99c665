#include "control/govern/govern.h"

#include "base/log.h"
#include "control/colocate/queue.h"
#include "control/decision.h"
#include "control/govern/supervisor.h"

const struct value_rule govern_rules[] = {
	{"", VALUE_SECTION, NULL},
	NODE_RULES,
	{"containers", VALUE_LIST, NULL},
	{"containers[]", VALUE_SECTION, "container"},
	CONTAINER_RULES("containers[]."),
	{"containers[].name", VALUE_LINE, NULL},
	{"containers[].response_time", VALUE_INTERVAL, NULL},
	{"containers[].percentile", VALUE_SHARE, NULL},
	{"containers[].port", VALUE_COUNT, NULL},
	{"containers[].protocol", VALUE_CHOICE, "plain multiplexed"},
	{"containers[].wait", VALUE_SHARE, NULL},
	{"containers[].deadline", VALUE_DURATION, NULL},
	{"containers[].cpu_time", VALUE_DURATION, NULL},
	{"containers[].fingerprint", VALUE_LINE, NULL},
	{"containers[].memory_sensitive", VALUE_FLAG, NULL},
	{"best_effort", VALUE_SECTION, "jobs"},
	{"best_effort.cgroup", VALUE_LINE, NULL},
	{"best_effort.cpus", VALUE_LINE, NULL},
	{"best_effort.user", VALUE_LINE, NULL},
	{"best_effort.trial", VALUE_INTERVAL, NULL},
	{"best_effort.jobs", VALUE_LIST, NULL},
	{"best_effort.jobs[]", VALUE_SECTION, NULL},
	{"best_effort.jobs[].name", VALUE_LINE, NULL},
	{"best_effort.jobs[].run", VALUE_WORDS, NULL},
	{"best_effort.jobs[].shell", VALUE_TEXT, NULL},
	{"best_effort.jobs[].fingerprint", VALUE_LINE, NULL},
	{0},
};

/* A miss counts against the neighbours once it has happened so often in a row. */
#define MISSES_TO_SUFFER 2

struct config {
	struct document document;
	struct node_terms node;
	struct queue_terms queue;
};

struct governor {
	const char *path;
	struct config *config;
	struct node node;
	struct queue queue;
};

static void config_free(struct config *config)
{
	if (!config)
		return;
	queue_terms_free(&config->queue);
	array_free(&config->node.containers);
	document_free(&config->document);
	free(config);
}

static bool config_fill(struct config *config, const char *path, struct error *error)
{
	struct document *document = &config->document;

	if (!document_read(document, path, error) || !document_check(document, govern_rules, error))
		return false;
	each_item (section, json_at(document->root, "containers"))
		if (!terms_add(&config->node, document, section, error))
			return false;
	if (!terms_settle(&config->node, document, error) ||
	    !queue_terms_read(&config->queue, document, error))
		return false;
	if (config->node.containers.count || config->queue.jobs.count)
		return true;
	document_refuse(document, NULL, error, "there is nothing to govern");
	return error_remedy(error, "List some `containers`. See `whorl govern --help`.");
}

static bool take_config(struct governor *governor, struct error *error)
{
	struct config *config = alloc_zeroed(1, sizeof(*config));
	struct node *node = &governor->node;

	if (!config_fill(config, governor->path, error)) {
		config_free(config);
		return false;
	}
	if (config->node.containers.count && !node->serving.object &&
	    !serving_load(&node->serving, &node->blindness))
		log_warning("there are no response times: %s", node->blindness.cause);
	supervisor_adopt_terms(node, &config->node);
	queue_adopt_terms(&governor->queue, &config->queue);
	config_free(governor->config);
	governor->config = config;
	return true;
}

static void reload(void *context)
{
	struct governor *governor = context;
	struct error error;

	if (take_config(governor, &error))
		decision_log(governor->path, "reload", NULL, "it was read again");
	else
		decision_log(governor->path, "keep", NULL, "the earlier config stays: %s. %s",
			     error.cause, error.remedy);
}

static double tick(void *context)
{
	struct governor *governor = context;
	const struct node_terms *terms = &governor->config->node;
	struct neighbours neighbours = {.capacity_cores = terms->capacity_cores};
	double pause_s;

	if (!supervisor_tick(&governor->node, terms, &pause_s))
		return pause_s;
	array_each (each, &governor->node.members) {
		const struct member *member = *each;

		if (!member->controls.path)
			continue;
		neighbours.load_cores += member->controller.load_cores;
		neighbours.is_unseen |= !member->gauge.whole.seconds;
		array_push(&neighbours.cgroups, {&member->controls});
		if (member->terms->is_memory_sensitive)
			neighbours.sensitive = member->terms->name;
		if (member->unhelped_misses >= MISSES_TO_SUFFER) {
			neighbours.suffering = member->terms->name;
			neighbours.suffers_anew |= !isnan(member->seen.ratio);
		}
	}
	queue_tick(&governor->queue, &neighbours);
	array_free(&neighbours.cgroups);
	return pause_s;
}

static void add_metrics(void *context, struct metric_set *set)
{
	struct governor *governor = context;

	supervisor_add_metrics(&governor->node, set);
	queue_add_metrics(&governor->queue, set);
}

bool govern(const struct control_options *options, struct error *error)
{
	CLEANUP(state_close) struct state state = {0};
	struct originals originals = {0};
	struct governor governor = {options->config, .node.originals = &originals};

	control_prepare(options);
	control_allow_many_files();

	/* What a crash left is undone before the config is read, since that may be bad by now. */
	bool is_well = (options->is_dry || state_open(&state, options->state_folder, error)) &&
		       originals_open(&originals, &state, error) &&
		       queue_open(&governor.queue, &originals, "", error) &&
		       take_config(&governor, error);

	is_well = is_well &&
		  control_run(options,
			      &(struct control_hooks){&governor, tick, reload, add_metrics}, error);
	queue_close(&governor.queue);
	supervisor_close(&governor.node);
	config_free(governor.config);
	return originals_close(&originals, is_well ? error : &(struct error){0}) && is_well;
}
