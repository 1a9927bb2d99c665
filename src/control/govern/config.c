#include "control/govern/config.h"

#include <string.h>
#include <unistd.h>

#include "model/schema/define.h"

#include "control/govern/config.def"

#define SHORTEST_INTERVAL_S 0.1
#define DEFAULT_MIN_CORES 0.1
/* The smallest quota that the kernel accepts at its default period. */
#define LEAST_CORES 0.01
#define GREATEST_PORT 65535

const char *const server_protocol_names[] = {"plain", "multiplexed"};

static bool are_equal(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

bool container_config_match(const struct container_config *a, const struct container_config *b)
{
	return are_equal(a->container, b->container) || are_equal(a->cgroup, b->cgroup);
}

static bool check_container(const struct node_settings *node,
			    const struct container_config *settings, struct error *error)
{
	if (node->containers.count == MOST_SERVERS) {
		error_set(error, "there are more than 1,024 containers");
		return error_remedy(error,
				    "Remove some, or govern a parent cgroup in their place.");
	}
	if (!settings->container == !settings->cgroup) {
		error_set(error, "a container must be named by `container` or by `cgroup`");
		return error_remedy(error, "Give exactly one of the two.");
	}
	if (!isnan(settings->deadline) && !isnan(settings->response_time)) {
		error_set(error, "a container cannot have both a `response_time` and a `deadline`");
		return error_remedy(error, "Remove one of the two.");
	}
	if (!isnan(settings->deadline) && isnan(settings->cpu_time)) {
		error_set(error, "a deadline needs the job's `cpu_time`, or the `fingerprint` of "
				 "an earlier run");
		return error_remedy(error, "Add one of the two.");
	}
	if (settings->cgroup && *settings->cgroup != '/') {
		error_set(error, "`cgroup` must be an absolute path");
		return error_remedy(error, "Write it like /system.slice/cache.service.");
	}
	if (settings->min_cores < LEAST_CORES || settings->max_cores < LEAST_CORES) {
		error_set(error, "the kernel accepts no quota below 0.01 cores");
		return error_remedy(error, "Raise `min_cores` or `max_cores`.");
	}
	if (settings->min_cores > settings->max_cores) {
		error_set(error, "`min_cores` is above `max_cores`");
		return error_remedy(error, "Correct one of them.");
	}
	if (settings->port > GREATEST_PORT) {
		error_set(error, "`port` is above 65535");
		return error_remedy(error, "Give a TCP port on which the container listens.");
	}
	array_each (other, &node->containers) {
		if (container_config_match(other, settings) ||
		    are_equal(other->name, settings->name)) {
			error_set(error, "this container, or its name, is listed twice");
			return error_remedy(error,
					    "List each container once, under a unique name.");
		}
	}
	return true;
}

bool node_settings_add(struct node_settings *node, const struct document *document,
		       const struct container_config *config, int line, struct error *error)
{
	struct job_demand demand;
	struct error flaw;

	if (!job_demand_from_config(&demand, document, &config->fingerprint, error))
		return false;

	struct container_config settings = *config;

	settings.name = config->name ?: config->container ?: config->cgroup;
	settings.cpu_time = either(config->cpu_time, demand.cpu_s);
	settings.off_cpu_s = either(demand.off_cpu_s, 0);
	settings.max_cores = either(config->max_cores, INFINITY);
	settings.port = either(config->port, 0);
	if (!config->memory_sensitive.is_known)
		settings.memory_sensitive = flag_of(demand.is_memory_sensitive);
	if (check_container(node, &settings, &flaw))
		return array_push(&node->containers, settings);
	document_fail(document, line, error, "%s", flaw.cause);
	return error_remedy(error, "%s", flaw.remedy);
}

bool node_settings_finish(struct node_settings *node, const struct document *document,
			  const double *capacity, const double *interval, struct error *error)
{
	double stated_cores = 0, unstated = 0;

	node->capacity_cores = either(*capacity, sysconf(_SC_NPROCESSORS_ONLN));
	node->interval_s = *interval;
	if (node->interval_s < SHORTEST_INTERVAL_S) {
		document_fail(document, document_line(document, interval), error,
			      "`interval` is below 100ms, the period of a CPU quota");
		return error_remedy(error, "Make it longer, or leave it out.");
	}
	array_each (settings, &node->containers) {
		stated_cores += either(settings->min_cores, 0);
		unstated += isnan(settings->min_cores);
	}
	if (fmax(stated_cores + unstated * LEAST_CORES, LEAST_CORES) >
	    node->capacity_cores + 1e-9) {
		document_fail(document, document_line(document, capacity), error,
			      "the containers' min_cores add up to %g, but the capacity is %g",
			      stated_cores + unstated * LEAST_CORES, node->capacity_cores);
		return error_remedy(error, "Lower them, or raise `capacity`.");
	}

	/* Default minimums take at most half of the cores that the stated ones leave. */
	double default_cores =
		fmax(fmin(DEFAULT_MIN_CORES, (node->capacity_cores - stated_cores) / 2 / unstated),
		     LEAST_CORES);

	array_each (settings, &node->containers) {
		settings->max_cores = fmin(settings->max_cores, node->capacity_cores);
		settings->min_cores =
			either(settings->min_cores, fmin(default_cores, settings->max_cores));
	}
	return true;
}

static bool fill_settings(struct govern_settings *settings, const char *path, struct error *error)
{
	struct document *document = &settings->document;
	struct govern_config *config = &settings->config;

	if (!document_read(document, path, error) ||
	    !document_decode(document, govern_config_schema(), config, error))
		return false;
	array_each (container, &config->containers)
		if (!node_settings_add(&settings->node, document, container,
				       document_line(document, container), error))
			return false;
	if (!node_settings_finish(&settings->node, document, &config->capacity, &config->interval,
				  error) ||
	    !best_effort_settings_make(&settings->best_effort, document, &config->best_effort,
				       error))
		return false;
	if (settings->node.containers.count || config->best_effort.jobs.count)
		return true;
	document_fail(document, 0, error, "there is nothing to govern");
	return error_remedy(
		error, "List some `containers` or `best_effort` jobs. See `whorl govern --help`.");
}

struct govern_settings *govern_settings_read(const char *path, struct error *error)
{
	struct govern_settings *settings = alloc_zeroed(1, sizeof(*settings));

	schema_init(govern_config_schema(), &settings->config);
	if (fill_settings(settings, path, error))
		return settings;
	govern_settings_free(settings);
	return NULL;
}

void govern_settings_free(struct govern_settings *settings)
{
	if (!settings)
		return;
	best_effort_settings_free(&settings->best_effort);
	array_free(&settings->node.containers);
	schema_clear(govern_config_schema(), &settings->config);
	document_free(&settings->document);
	free(settings);
}
