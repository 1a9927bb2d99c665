/*
 * Detects tasks that keep waiting although an idle worker has enough cores and memory for them.
 * They need something else, such as a GPU, disk or a feature, so no worker is kept or added for
 * them.
 */
#pragma once

#include "control/context.h"
#include "control/scale/snapshot.h"

/* One batch of tasks, as it was at the last cycle. */
struct batch_history {
	double waiting, finished;
	unsigned skipped_cycles; /* in a row, in which an idle worker took none of its tasks */
	double unschedulable, since_s;
};

/* All zeroes is the initial state. */
struct unschedulable_tasks {
	ARRAY(struct batch_history) batches;
	struct text_index index;
};

/* Takes such tasks out of the snapshot's forecast. They count again after `retry_s`. */
void unschedulable_exclude(struct unschedulable_tasks *history, struct control_context *context,
			   double retry_s, struct queue_snapshot *snapshot);
void unschedulable_free(struct unschedulable_tasks *history);
