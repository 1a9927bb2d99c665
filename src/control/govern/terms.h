/* What a config asks for one container. `govern` and `dispatch` name containers alike. */
#pragma once

#include "base/array.h"
#include "bpf/served.h"
#include "model/schema/document.h"

#define CONTAINER_RULES(at)                                                                        \
	{at "container", VALUE_LINE, NULL}, {at "cgroup", VALUE_LINE, NULL},                       \
		{at "priority", VALUE_NUMBER, NULL}, {at "min_cores", VALUE_NUMBER, NULL},         \
	{                                                                                          \
		at "max_cores", VALUE_NUMBER, NULL                                                 \
	}

#define NODE_RULES                                                                                 \
	{"capacity", VALUE_NUMBER, NULL},                                                          \
	{                                                                                          \
		"interval", VALUE_INTERVAL, NULL                                                   \
	}

/* From a front that times the requests itself. It is written in another thread. */
struct feed {
	struct served served;
	_Atomic double queued;
};

/* The texts are the document's. */
struct terms {
	const char *name, *container, *cgroup, *protocol;
	double response_s, percentile; /* NAN for no such goal */
	double wait_share;
	double deadline_s, work_s, off_cpu_s; /* NAN for no deadline */
	double priority, floor_cores, ceiling_cores;
	unsigned port;
	bool is_memory_sensitive;
	const struct feed *feed; /* may be NULL */
};

struct node_terms {
	double capacity_cores, interval_s;
	ARRAY(struct terms) containers;
};

/* Adds the container of that section. */
struct terms *terms_add(struct node_terms *node, const struct document *document,
			const json_t *section, struct error *error);
/* Reads the node's own keys, and checks that all fits. */
bool terms_settle(struct node_terms *node, const struct document *document, struct error *error);
/* Whether both name the same container in the same way. */
bool terms_are_for_one(const struct terms *a, const struct terms *b);
