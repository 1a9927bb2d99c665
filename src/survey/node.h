/* The speeds of a node's cores, caches and memory. */
#pragma once

#include "host/machine.h"
#include "survey/readings.h"

struct node_survey;

/*
 * Allocates at most a quarter of the target's memory. The target has its inventory already, and
 * both arguments must outlive the result.
 */
struct node_survey *node_open(const struct machine *machine, struct target *target);
/* Each round runs every benchmark once, so that brief interference spoils no figure entirely. */
void node_measure(struct node_survey *node, double until_s);
/* Runs the vector kernel on all cores, for measuring power. */
void node_load(struct node_survey *node, double length_s);
/* The share of the time in which other work had the cores. */
double node_interference(const struct node_survey *node);
void node_store(struct node_survey *node);
void node_close(struct node_survey *node);
