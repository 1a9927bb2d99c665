/* The tasks and workers of a queue at one moment, in the form that the forecast needs. */
#pragma once

#include "base/text_index.h"
#include "base/text_list.h"
#include "control/scale/forecast.h"

struct finished_count {
	char *category;
	double tasks; /* since the queue started */
};

/* All zeroes is an empty snapshot. */
struct queue_snapshot {
	struct forecast forecast;
	text_list categories; /* one for each of the forecast's batches */
	text_list task_ids;   /* one for each of its running tasks */
	ARRAY(struct finished_count) finished;
	struct text_index batch_index, worker_index, finished_index;
	bool counts_finished;		 /* whether the queue reports `finished` */
	bool has_waiting_multi_node_job; /* workers may stay idle until there are enough for it */
	double unschedulable;		 /* waiting tasks that were left out of the forecast */
};

/* A text that identifies a batch, also from one snapshot to the next. */
char *snapshot_batch_key(const char *category, struct resources requested);
/* Each returns the row's index, and adds the row if it is new. */
size_t snapshot_batch(struct queue_snapshot *snapshot, const char *category,
		      struct resources requested);
size_t snapshot_worker(struct queue_snapshot *snapshot, const char *name, struct resources size);
/* Returns -1 if the queue has no such worker. */
long snapshot_find_worker(const struct queue_snapshot *snapshot, const char *name);
void snapshot_add_running(struct queue_snapshot *snapshot, const char *id, size_t batch,
			  size_t worker, double age_s);
void snapshot_add_finished(struct queue_snapshot *snapshot, const char *category, double tasks);
/* Returns 0 if the queue does not report it. */
double snapshot_finished(const struct queue_snapshot *snapshot, const char *category);
void snapshot_free(struct queue_snapshot *snapshot);
