/* Governs all containers of a node, and divides its cores among them. */
#pragma once

#include "control/govern/container.h"

/* Releases the containers that are no longer listed. The settings must last until the next call. */
void supervisor_configure(struct governed_node *node, const struct node_settings *settings);
/* Sets the time until the next call, and returns whether a new interval has begun. */
bool supervisor_tick(struct governed_node *node, const struct node_settings *settings,
		     double *pause_s);
void supervisor_add_metrics(const struct governed_node *node, struct metric_set *set);
void supervisor_close(struct governed_node *node);
