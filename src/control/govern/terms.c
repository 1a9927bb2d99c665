#include "control/govern/terms.h"

#include <string.h>
#include <unistd.h>

#include "control/colocate/admission.h"

#define USUAL_INTERVAL_S 0.25
#define SHORTEST_INTERVAL_S 0.1
#define USUAL_PERCENTILE 0.95
#define USUAL_WAIT_SHARE 0.05
#define USUAL_FLOOR_CORES 0.1
/* The kernel's least quota, at its usual period. */
#define LEAST_CORES 0.01
#define GREATEST_PORT 65535

static bool are_equal(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

bool terms_are_for_one(const struct terms *a, const struct terms *b)
{
	return are_equal(a->container, b->container) || are_equal(a->cgroup, b->cgroup);
}

static bool take_fingerprint(struct terms *terms, const struct document *document,
			     const json_t *section, struct error *error)
{
	struct appetite appetite;

	if (!appetite_of_section(&appetite, document, section, error))
		return false;
	terms->is_memory_sensitive = json_at(section, "memory_sensitive")
					     ? document_flag(section, "memory_sensitive")
					     : appetite.is_memory_sensitive;
	terms->work_s = either(document_seconds(section, "cpu_time"), appetite.cpu_s);
	terms->off_cpu_s = either(appetite.off_cpu_s, 0);
	return true;
}

static const char *flaw_of(const struct terms *terms, const char **remedy)
{
	*remedy = "Give one of the two.";
	if (!terms->container == !terms->cgroup)
		return "a container is named by `container` or by `cgroup`";
	if (!isnan(terms->deadline_s) && !isnan(terms->response_s))
		return "a goal is a `response_time` or a `deadline`";
	if (!isnan(terms->deadline_s) && isnan(terms->work_s))
		return "a deadline needs the job's `cpu_time`, or the `fingerprint` of an earlier "
		       "run";
	*remedy = "Correct it.";
	if (terms->cgroup && *terms->cgroup != '/')
		return "a cgroup is named by its whole path, from /";
	if (terms->floor_cores < LEAST_CORES || terms->ceiling_cores < LEAST_CORES)
		return "no quota can be below 0.01 cores";
	if (terms->floor_cores > terms->ceiling_cores)
		return "min_cores is above max_cores";
	return terms->port > GREATEST_PORT ? "a port is at most 65535" : NULL;
}

struct terms *terms_add(struct node_terms *node, const struct document *document,
			const json_t *section, struct error *error)
{
	struct terms terms = {
		.container = json_text_at(section, "container"),
		.cgroup = json_text_at(section, "cgroup"),
		.protocol = json_text_at(section, "protocol") ?: "",
		.response_s = json_number_at(section, "response_time"),
		.percentile = either(json_number_at(section, "percentile"), USUAL_PERCENTILE),
		.wait_share = either(json_number_at(section, "wait"), USUAL_WAIT_SHARE),
		.deadline_s = document_seconds(section, "deadline"),
		.priority = either(json_number_at(section, "priority"), 1),
		.floor_cores = json_number_at(section, "min_cores"),
		.ceiling_cores = either(json_number_at(section, "max_cores"), INFINITY),
		.port = either(json_number_at(section, "port"), 0),
	};
	const char *remedy, *flaw;

	terms.name = json_text_at(section, "name") ?: terms.container ?: terms.cgroup;
	if (!take_fingerprint(&terms, document, section, error))
		return NULL;
	flaw = flaw_of(&terms, &remedy);
	array_each (other, &node->containers)
		if (!flaw &&
		    (terms_are_for_one(other, &terms) || are_equal(other->name, terms.name)))
			flaw = "this container, or its name, is there twice";
	if (node->containers.count == MOST_SERVERS)
		flaw = "there are more than 1,024 containers";
	if (!flaw)
		return array_push(&node->containers, terms);
	document_refuse(document, section, error, "%s", flaw);
	error_remedy(error, "%s", remedy);
	return NULL;
}

bool terms_settle(struct node_terms *node, const struct document *document, struct error *error)
{
	const json_t *root = document->root;
	double floors = 0, unstated = 0;

	node->capacity_cores =
		either(json_number_at(root, "capacity"), sysconf(_SC_NPROCESSORS_ONLN));
	node->interval_s = either(json_number_at(root, "interval"), USUAL_INTERVAL_S);
	if (node->interval_s < SHORTEST_INTERVAL_S) {
		document_refuse(document, json_at(root, "interval"), error,
				"the interval is below 100ms, which is one period of a quota");
		return error_remedy(error, "Make it longer, or leave it out.");
	}
	array_each (terms, &node->containers) {
		floors += either(terms->floor_cores, 0);
		unstated += isnan(terms->floor_cores);
	}
	if (fmax(floors + unstated * LEAST_CORES, LEAST_CORES) > node->capacity_cores + 1e-9) {
		document_refuse(document, json_at(root, "capacity"), error,
				"the containers' min_cores add up to %g, and the capacity is %g",
				floors + unstated * LEAST_CORES, node->capacity_cores);
		return error_remedy(error, "Lower them, or raise `capacity`.");
	}

	/* Floors that nobody asked for leave at least half of the rest to be shared out. */
	double usual = fmax(fmin(USUAL_FLOOR_CORES, (node->capacity_cores - floors) / 2 / unstated),
			    LEAST_CORES);

	array_each (terms, &node->containers) {
		terms->ceiling_cores = fmin(terms->ceiling_cores, node->capacity_cores);
		terms->floor_cores = either(terms->floor_cores, fmin(usual, terms->ceiling_cores));
	}
	return true;
}
