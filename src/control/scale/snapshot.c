#include "control/scale/snapshot.h"

#include <math.h>
#include <string.h>

char *snapshot_batch_key(const char *category, struct resources requested)
{
	return alloc_printf("%g %.0f %s", requested.cores, requested.memory_bytes, category);
}

static bool is_same(double a, double b)
{
	return a == b || (isnan(a) && isnan(b));
}

size_t snapshot_batch(struct queue_snapshot *snapshot, const char *category,
		      struct resources requested)
{
	size_t count = snapshot->categories.count;
	const struct task_batch *last = count ? &snapshot->forecast.batches.items[count - 1] : NULL;

	/* A shortcut: consecutive tasks are usually alike. */
	if (last && is_same(last->requested.cores, requested.cores) &&
	    is_same(last->requested.memory_bytes, requested.memory_bytes) &&
	    !strcmp(snapshot->categories.items[count - 1], category))
		return count - 1;

	AUTO_FREE char *key = snapshot_batch_key(category, requested);
	long known = text_index_find(&snapshot->batch_index, key);

	if (known >= 0)
		return known;
	text_index_add(&snapshot->batch_index, key);
	text_list_add(&snapshot->categories, category);
	array_push(&snapshot->forecast.batches, {0, requested, {NAN, NAN}, NAN});
	return count;
}

long snapshot_find_worker(const struct queue_snapshot *snapshot, const char *name)
{
	return text_index_find(&snapshot->worker_index, name);
}

size_t snapshot_worker(struct queue_snapshot *snapshot, const char *name, struct resources size)
{
	size_t row = text_index_add(&snapshot->worker_index, name);

	if (row == snapshot->forecast.workers.count)
		array_push(&snapshot->forecast.workers, {.size = size});
	return row;
}

void snapshot_add_running(struct queue_snapshot *snapshot, const char *id, size_t batch,
			  size_t worker, double age_s)
{
	array_push(&snapshot->forecast.running, {batch, worker, fmax(age_s, 0)});
	text_list_add(&snapshot->task_ids, id);
}

void snapshot_add_finished(struct queue_snapshot *snapshot, const char *category, double tasks)
{
	if (!isnan(tasks) &&
	    text_index_add(&snapshot->finished_index, category) == snapshot->finished.count)
		array_push(&snapshot->finished, {alloc_string(category), tasks});
}

double snapshot_finished(const struct queue_snapshot *snapshot, const char *category)
{
	long row = text_index_find(&snapshot->finished_index, category);

	return row < 0 ? 0 : snapshot->finished.items[row].tasks;
}

void snapshot_free(struct queue_snapshot *snapshot)
{
	forecast_free(&snapshot->forecast);
	text_list_free(&snapshot->categories);
	text_list_free(&snapshot->task_ids);
	array_each (count, &snapshot->finished)
		free(count->category);
	array_free(&snapshot->finished);
	text_index_free(&snapshot->batch_index);
	text_index_free(&snapshot->worker_index);
	text_index_free(&snapshot->finished_index);
}
