#include "control/scale/categories.h"

#include <string.h>
#include <sys/stat.h>

#include "analysis/analysis.h"
#include "base/text.h"
#include "base/units.h"
#include "control/decision.h"
#include "control/job_demand.h"

/* The profiled task counts as much as this many tasks that were only seen in the queue. */
#define PROFILED_WEIGHT 3
#define REMEMBERED_TASKS 200
#define MOST_CATEGORIES 10000

/* The profile of a task that failed or is still running says little, so it is not used. */
static void read_profile(struct task_category *category, struct control_context *context,
			 const char *name, const char *profiles)
{
	AUTO_FREE char *path = alloc_printf("%s/%s.whorl", profiles, name);
	struct stat status;

	if (stat(path, &status) || status.st_mtime == category->failed_profile_time)
		return;

	AUTO_FINGERPRINT struct fingerprint *fingerprint =
		analysis_load_default(path, &(struct error){0});

	if (!fingerprint || !(fingerprint->wall_s > 0) ||
	    fingerprint_has_gap(fingerprint, NAME_LIST("unfinished")))
		return;
	if (either(fingerprint->exit_code, 0)) {
		category->failed_profile_time = status.st_mtime;
		decision_log(context, name, "measure", NULL,
			     "its first task failed; remove %s to have another task profiled",
			     path);
		return;
	}

	struct job_demand demand = job_demand_of(fingerprint);

	category->wall_s = fingerprint->wall_s;
	category->used = (struct resources){demand.cores, demand.peak_bytes};
	decision_log(context, name, "measure",
		     json_pack("{s:o, s:o, s:o}", "wall_s", json_figure(category->wall_s), "cores",
			       json_figure(demand.cores), "peak_bytes",
			       json_count(demand.peak_bytes)),
		     "its first task took %s, and used %.2f cores and %s",
		     SECONDS_TEXT(category->wall_s), demand.cores,
		     isnan(demand.peak_bytes) ? "an unknown amount of memory"
					      : BYTES_TEXT(demand.peak_bytes));
}

static struct task_category *find(const struct task_categories *categories, const char *name)
{
	long row = text_index_find(&categories->index, name);

	return row < 0 ? NULL : &categories->rows.items[row];
}

static void forget_running(struct task_categories *categories)
{
	array_each (task, &categories->running)
		free(task->id);
	array_free(&categories->running);
}

/* If the queue keeps no count of finished tasks, those that are no longer running have ended. */
static void count_ended(struct task_categories *categories, const struct queue_snapshot *snapshot,
			bool has_last_snapshot)
{
	AUTO_TEXT_INDEX struct text_index still_running = {0};

	array_each (count, &snapshot->finished) {
		struct task_category *category = find(categories, count->category);

		if (!category)
			continue;
		category->ended +=
			has_last_snapshot ? fmax(count->tasks - category->finished, 0) : 0;
		category->finished = count->tasks;
	}
	if (snapshot->counts_finished || !has_last_snapshot || !categories->rows.items)
		return;
	array_each (id, &snapshot->task_ids)
		text_index_add(&still_running, *id);
	array_each (task, &categories->running)
		categories->rows.items[task->category].ended +=
			!text_index_has(&still_running, task->id);
}

static void count_running(struct task_categories *categories, const struct queue_snapshot *snapshot,
			  double elapsed_s)
{
	forget_running(categories);
	array_each (category, &categories->rows)
		category->running = category->running_s = 0;
	for (size_t i = 0; i < snapshot->forecast.running.count; i++) {
		const struct running_task *task = &snapshot->forecast.running.items[i];
		struct task_category *category =
			find(categories, snapshot->categories.items[task->batch]);

		if (!category)
			continue;
		category->busy_s += elapsed_s;
		category->running++;
		category->running_s += task->age_s;
		array_push(&categories->running, {alloc_string(snapshot->task_ids.items[i]),
						  category - categories->rows.items});
	}
}

/* By Little's law, the mean duration is the tasks' total time over the number that ended. */
static void estimate(struct task_category *category, struct task_batch *batch)
{
	double ended = category->ended, busy_s = category->busy_s;
	double weight = isnan(category->wall_s) ? 0 : PROFILED_WEIGHT;

	if (ended > REMEMBERED_TASKS) {
		category->busy_s *= REMEMBERED_TASKS / ended;
		category->ended = REMEMBERED_TASKS;
	}
	/* Leave out the time of the tasks that are still running. */
	busy_s = ended ? fmax(busy_s - category->running_s,
			      busy_s / (ended + category->running) * ended)
		       : 0;
	batch->duration_s =
		ended + weight ? (busy_s + weight * either(category->wall_s, 0)) / (ended + weight)
			       : NAN;
	batch->used = category->used;
}

void categories_update(struct task_categories *categories, struct control_context *context,
		       const char *profiles, struct queue_snapshot *snapshot)
{
	double now_s = control_now_s(context),
	       elapsed_s = categories->snapshot_s ? now_s - categories->snapshot_s : 0;

	if (categories->rows.count >= MOST_CATEGORIES)
		categories_free(categories);
	array_each (name, &snapshot->categories) {
		struct task_category *category = find(categories, *name);

		if (!category && categories->rows.count < MOST_CATEGORIES) {
			text_index_add(&categories->index, *name);
			category = array_push(&categories->rows,
					      {NAN, {NAN, NAN}, -1, .finished = NAN});
		}
		if (category && profiles && !strchr(*name, '/') && isnan(category->wall_s))
			read_profile(category, context, *name, profiles);
	}
	count_ended(categories, snapshot, elapsed_s > 0);
	count_running(categories, snapshot, elapsed_s);
	for (size_t i = 0; i < snapshot->categories.count; i++) {
		struct task_category *category = find(categories, snapshot->categories.items[i]);

		if (category)
			estimate(category, &snapshot->forecast.batches.items[i]);
	}
	categories->snapshot_s = now_s;
}

void categories_free(struct task_categories *categories)
{
	forget_running(categories);
	array_free(&categories->rows);
	text_index_free(&categories->index);
}
