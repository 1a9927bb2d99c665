/* The best-effort jobs of a node: those that wait, and the limits on those that run. */
#pragma once

#include "control/colocate/restraint.h"
#include "control/colocate/tenant.h"
#include "formats/metrics.h"

/* The governed containers that are running. */
struct neighbours {
	double capacity_cores, load_cores;
	bool is_unseen;	       /* the load of some is not yet known */
	const char *sensitive; /* the name of one that needs its cache, or NULL */
	const char *suffering; /* and of one that misses its goal, where quota is no help */
	bool suffers_anew;     /* in this tick */
	ARRAY(const struct controls *) cgroups;
};

struct queue {
	struct originals *originals;
	const char *root;
	const struct queue_terms *terms;
	json_t *started; /* by name: the cgroup while it runs, and then how it ended */
	json_t *holds;	 /* by name: why it was last said to wait */
	ARRAY(struct tenant *) tenants;
	struct restraint restraint;
	struct fence fence;
	double last_tick_s, next_start_s, ended_cpu_s;
	long node_cpus;
	double free_bytes; /* when no job ran */
};

/* `root` is that of resctrl. */
bool queue_open(struct queue *queue, struct originals *originals, const char *root,
		struct error *error);
/* The first call takes up the jobs of an earlier governor. The terms must last until the next. */
void queue_adopt_terms(struct queue *queue, const struct queue_terms *terms);
void queue_tick(struct queue *queue, const struct neighbours *neighbours);
void queue_add_metrics(const struct queue *queue, struct metric_set *set);
void queue_close(struct queue *queue);
