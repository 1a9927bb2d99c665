/* The governor's config, and the settings that follow from it, which `dispatch` uses too. */
#pragma once

#include "bpf/served.h"
#include "control/colocate/config.h"

enum server_protocol {
	PROTOCOL_PLAIN,
	PROTOCOL_MULTIPLEXED,
	PROTOCOL_UNSTATED,
};

extern const char *const server_protocol_names[PROTOCOL_UNSTATED];

#include "model/schema/declare.h"

#include "control/govern/config.def"

/* Requests that the dispatcher's proxy timed, in place of the probes. Its thread writes this. */
struct proxy_counters {
	struct served served;
	_Atomic double queued;
};

/* The texts belong to the config. */
struct container_settings {
	const char *name, *container, *cgroup;
	enum server_protocol protocol;
	double response_s, percentile; /* response_s is NAN if there is no such goal */
	double wait_share;
	double deadline_s, cpu_s, off_cpu_s; /* deadline_s is NAN if there is no deadline */
	double priority, min_cores, max_cores;
	unsigned port;
	bool is_memory_sensitive;
	const struct proxy_counters *proxy; /* may be NULL */
};

struct node_settings {
	double capacity_cores, interval_s;
	ARRAY(struct container_settings) containers;
};

struct govern_settings {
	struct document document;
	struct govern_config config;
	struct node_settings node;
	struct best_effort_settings best_effort;
};

struct govern_settings *govern_settings_read(const char *path, struct error *error);
void govern_settings_free(struct govern_settings *settings);

/* Checks a container's config, which starts on that line, and adds its settings. */
struct container_settings *node_settings_add(struct node_settings *node,
					     const struct document *document,
					     const struct container_config *config, int line,
					     struct error *error);
/* Checks that the containers fit the node. `capacity` and `interval` point into the config. */
bool node_settings_finish(struct node_settings *node, const struct document *document,
			  const double *capacity, const double *interval, struct error *error);
/* Whether both name the same container in the same way. */
bool container_settings_match(const struct container_settings *a,
			      const struct container_settings *b);
