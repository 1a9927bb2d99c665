/* One governed container: finding its cgroup, measuring it, and setting its quota. */
#pragma once

#include "capture/serving.h"
#include "control/govern/sensor.h"
#include "control/undo.h"
#include "formats/metrics.h"

/* What the containers of a node share. */
struct governed_node {
	struct undo_log *undo;
	struct serving serving;
	struct error probe_error; /* why `serving` is not loaded */
	ARRAY(struct governed_container *) containers;
	double due_s; /* the end of the current interval */
};

struct governed_container {
	struct governed_node *node;
	const struct container_config *settings;
	struct cpu_cgroup cgroup; /* closed while the container is not running */
	int lock;		  /* on its cgroup, against a second governor */
	int slot;		  /* in the node's `serving`, or -1 */
	double next_scan_s, scan_pause_s,
		answers_at_scan; /* of the search for its cgroup and ports */
	const char *untimed;	 /* why its requests are not timed, or NULL */
	char *logged_error;	 /* the last one, so that it is not repeated */
	struct sensor sensor;
	struct control_sample sample;
	struct controller controller;
	double quota_cores; /* in force; INFINITY for none */
	double next_check_s;
	bool is_overwritten; /* someone else set that quota */
	bool is_yielding;    /* and whorl must leave it alone */
	double changes, checks, violations;
	unsigned unfixable_violations; /* in a row, which more quota would not have prevented */
	double started_s,
		used_before_s; /* of a job with a deadline; started_s is NAN until it runs */
};

struct governed_container *governed_new(struct governed_node *node,
					const struct container_config *settings);
/* Applies the settings of a reloaded config to the same container. */
void governed_configure(struct governed_container *container,
			const struct container_config *settings);
/* Restores its original quota. */
void governed_free(struct governed_container *container);
/* Whether a burst of requests cannot wait for the next interval. It makes no system call. */
bool governed_is_overrun(const struct governed_container *container, double now_s);
/* Takes a sample and steps the controller. Returns false if there is no sample. */
bool governed_observe(struct governed_container *container, double now_s);
void governed_set_quota(struct governed_container *container, double cores);
void governed_add_metrics(const struct governed_container *container, struct metric_set *set);
