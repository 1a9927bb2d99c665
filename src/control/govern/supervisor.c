#include "control/govern/supervisor.h"

#include "control/govern/shares.h"

/* Small changes are skipped: each costs a log line and makes the kernel walk all its cgroups. */
#define IGNORED_RISE 0.05
#define IGNORED_FALL 0.1
#define IGNORED_CORES 0.01
/* Between intervals, whorl checks for bursts of requests twice in each quota period. */
#define BURST_CHECK_S 0.05

static struct governed_container *take_container(struct governed_node *node,
						 const struct container_config *settings)
{
	array_each (container, &node->containers) {
		if (!*container || !container_config_match((*container)->settings, settings))
			continue;
		governed_configure(*container, settings);
		return TAKE(*container);
	}
	return governed_new(node, settings);
}

void supervisor_configure(struct governed_node *node, const struct node_settings *settings)
{
	__typeof__(node->containers) kept = {0};

	array_each (listed, &settings->containers)
		array_push(&kept, {take_container(node, listed)});
	array_each (container, &node->containers)
		if (*container)
			governed_free(*container);
	array_free(&node->containers);
	node->containers = kept;
	node->due_s = 0;
}

static double quota_of(const struct quota_request *request)
{
	return ((const struct governed_container *)request->owner)->quota_cores;
}

static bool is_near_enough(const struct quota_request *request)
{
	const struct governed_container *container = request->owner;
	double quota = container->quota_cores, change = request->granted_cores - quota;

	return container->changes && !container->is_overwritten && quota >= request->min_cores &&
	       quota <= container->settings->max_cores &&
	       change < fmax(IGNORED_RISE * quota, IGNORED_CORES) &&
	       -change < fmax(IGNORED_FALL * quota, IGNORED_CORES);
}

/*
 * Quotas are lowered before others are raised, so their sum never exceeds the capacity. A small cut
 * is made only if the cores are needed.
 */
static void apply(const struct quota_request *requests, size_t count, double capacity_cores)
{
	const struct quota_request *end = requests + count;
	double excess_cores = -capacity_cores;

	for (const struct quota_request *request = requests; request < end; request++)
		excess_cores +=
			is_near_enough(request) ? quota_of(request) : request->granted_cores;
	for (const struct quota_request *request = requests; request < end; request++) {
		double cut_cores = quota_of(request) - request->granted_cores;
		bool is_small = is_near_enough(request);

		if (cut_cores < 0 || (is_small && (!cut_cores || excess_cores <= 0)))
			continue;
		excess_cores -= is_small ? cut_cores : 0;
		governed_set_quota(request->owner, request->granted_cores);
	}
	for (const struct quota_request *request = requests; request < end; request++)
		if (request->granted_cores > quota_of(request) && !is_near_enough(request))
			governed_set_quota(request->owner, request->granted_cores);
}

static void divide_cores(struct governed_node *node, const struct node_settings *settings)
{
	ARRAY(struct quota_request) requests = {0};

	array_each (each, &node->containers) {
		struct governed_container *container = *each;
		double min_cores = container->settings->min_cores,
		       wanted_cores = container->controller.wanted_cores;

		/* Someone else's quota is in force, so its priority does not matter. */
		if (container->is_yielding)
			min_cores = wanted_cores = fmin(wanted_cores, container->quota_cores);
		if (wanted_cores)
			array_push(&requests, {container->settings->priority, min_cores,
					       wanted_cores, .owner = container});
	}
	shares_divide(requests.items, requests.count, settings->capacity_cores);
	apply(requests.items, requests.count, settings->capacity_cores);
	array_free(&requests);
}

bool supervisor_tick(struct governed_node *node, const struct node_settings *settings,
		     double *pause_s)
{
	double now_s = control_now_s(node->undo->context);
	bool is_due = now_s >= node->due_s - BURST_CHECK_S / 2, has_samples = false,
	     has_requests = false;

	node->due_s = is_due ? now_s + settings->interval_s : node->due_s;
	array_each (container, &node->containers) {
		if (is_due || governed_is_overrun(*container, now_s))
			has_samples |= governed_observe(*container, now_s);
		has_requests |= (*container)->sample.goal_s > 0;
	}
	if (has_samples)
		divide_cores(node, settings);
	*pause_s = fmin(node->due_s - now_s, has_requests ? BURST_CHECK_S : INFINITY);
	return is_due;
}

void supervisor_add_metrics(const struct governed_node *node, struct metric_set *set)
{
	array_each (container, &node->containers)
		governed_add_metrics(*container, set);
}

void supervisor_close(struct governed_node *node)
{
	supervisor_configure(node, &(struct node_settings){0});
	serving_unload(&node->serving);
}
