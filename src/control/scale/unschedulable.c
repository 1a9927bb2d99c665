#include "control/scale/unschedulable.h"

#include "base/units.h"
#include "control/decision.h"

/* At the default interval, this is twice the longest pause between Slurm's scheduling passes. */
#define SKIPPED_CYCLES 12

/* Only whorl's own workers show what a new worker would accept. */
static bool has_idle_worker(const struct forecast *forecast, const bool *is_busy,
			    struct resources requested)
{
	array_each (worker, &forecast->workers)
		if (worker->is_own && !worker->is_leaving && !worker->ready_in_s &&
		    !is_busy[worker - forecast->workers.items] &&
		    !(requested.cores > worker->size.cores) &&
		    !(requested.memory_bytes > worker->size.memory_bytes))
			return true;
	return false;
}

void unschedulable_exclude(struct unschedulable_tasks *history, struct control_context *context,
			   double retry_s, struct queue_snapshot *snapshot)
{
	static const struct batch_history unseen = {NAN, NAN, .since_s = NAN};
	struct forecast *forecast = &snapshot->forecast;
	AUTO_FREE bool *is_busy = alloc_zeroed(forecast->workers.count + 1, sizeof(bool));
	CLEANUP(unschedulable_free) struct unschedulable_tasks earlier = *history;
	double now_s = control_now_s(context);

	*history = (struct unschedulable_tasks){0};
	array_each (task, &forecast->running)
		is_busy[task->worker] = true;
	array_each (batch, &forecast->batches) {
		const char *category = snapshot->categories.items[batch - forecast->batches.items];
		AUTO_FREE char *key = snapshot_batch_key(category, batch->requested);
		long row = text_index_find(&earlier.index, key);
		const struct batch_history *before =
			row < 0 ? &unseen : &earlier.batches.items[row];
		struct batch_history now = {batch->waiting, snapshot_finished(snapshot, category),
					    .since_s = before->since_s};

		if (now_s - before->since_s < retry_s)
			now.unschedulable = fmin(before->unschedulable, batch->waiting);
		/* With short tasks a worker may look idle every time, so check for progress too. */
		if (now.waiting > now.unschedulable && !snapshot->has_waiting_multi_node_job &&
		    has_idle_worker(forecast, is_busy, batch->requested) &&
		    now.finished == before->finished && now.waiting >= before->waiting)
			now.skipped_cycles = before->skipped_cycles + 1;
		if (now.skipped_cycles >= SKIPPED_CYCLES) {
			now.unschedulable = now.waiting;
			now.since_s = now_s;
			decision_log(
				context, category, "pass-over",
				json_pack("{s:o}", "tasks", json_count(now.waiting)),
				"an idle worker does not get its %.0f waiting task%s, so something "
				"other than cores and memory is missing, and no worker is added",
				now.waiting, PLURAL(now.waiting));
		}
		text_index_add(&history->index, key);
		array_push(&history->batches, now);
		batch->waiting -= now.unschedulable;
		snapshot->unschedulable += now.unschedulable;
	}
}

void unschedulable_free(struct unschedulable_tasks *history)
{
	array_free(&history->batches);
	text_index_free(&history->index);
}
