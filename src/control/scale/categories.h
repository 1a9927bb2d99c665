/* Estimates the duration and resource use of each category of tasks. */
#pragma once

#include <time.h>

#include "control/context.h"
#include "control/scale/snapshot.h"

struct task_category {
	/* From its profile; NAN until there is one. */
	double wall_s;
	struct resources used;
	time_t failed_profile_time; /* the modification time of a profile whose task failed */
	/* From the snapshots. */
	double busy_s, ended;	   /* totals over its recent tasks */
	double running, running_s; /* the tasks that run now, and the sum of their ages */
	double finished;	   /* the queue's own count at the last snapshot, or NAN */
};

struct known_task {
	char *id;
	size_t category;
};

/* All zeroes is the initial state. */
struct task_categories {
	ARRAY(struct task_category) rows;
	struct text_index index;
	ARRAY(struct known_task) running; /* at the last snapshot */
	double snapshot_s; /* the time of that; 0 if the queue has been unreachable since */
};

/* Sets the duration and use of each of the snapshot's batches. `profiles` may be NULL. */
void categories_update(struct task_categories *categories, struct control_context *context,
		       const char *profiles, struct queue_snapshot *snapshot);
void categories_free(struct task_categories *categories);
