/* The containers of one node, and the division of its cores among them. */
#pragma once

#include "control/govern/member.h"
#include "formats/metrics.h"

/* Members that the terms no longer name are let go. The terms must last until the next call. */
void supervisor_adopt_terms(struct node *node, const struct node_terms *terms);
/* Gives the time to the next call, and returns whether an interval has passed. */
bool supervisor_tick(struct node *node, const struct node_terms *terms, double *pause_s);
void supervisor_add_metrics(const struct node *node, struct metric_set *set);
void supervisor_close(struct node *node);
