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

/* Requests that the dispatcher's proxy timed, in place of the probes. Its thread writes this. */
struct proxy_counters {
	struct served served;
	_Atomic double queued;
};

#include "model/schema/declare.h"

#include "control/govern/config.def"

struct node_settings {
	double capacity_cores, interval_s;
	/* With every default filled in. The texts belong to the config that was read. */
	struct container_config_list containers;
};

struct govern_settings {
	struct document document;
	struct govern_config config;
	struct node_settings node;
	struct best_effort_settings best_effort;
};

struct govern_settings *govern_settings_read(const char *path, struct error *error);
void govern_settings_free(struct govern_settings *settings);

/* Checks a container's config, which starts on that line, and adds it to the node's. */
bool node_settings_add(struct node_settings *node, const struct document *document,
		       const struct container_config *config, int line, struct error *error);
/* Checks that the containers fit the node. `capacity` and `interval` point into the config. */
bool node_settings_finish(struct node_settings *node, const struct document *document,
			  const double *capacity, const double *interval, struct error *error);
/* Whether both name the same container in the same way. */
bool container_config_match(const struct container_config *a, const struct container_config *b);
