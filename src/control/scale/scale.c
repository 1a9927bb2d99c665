#include "control/scale/scale.h"

#include "base/units.h"
#include "control/decision.h"
#include "control/scale/categories.h"
#include "control/scale/pool.h"
#include "control/scale/unschedulable.h"

struct scaler {
	struct control_context *context;
	struct scale_settings settings;
	struct worker_pool pool;
	struct task_categories categories;
	struct unschedulable_tasks unschedulable;
	double next_cycle_s;
	bool is_holding, has_too_large;
	bool is_watching;		    /* the last cycle updated the workers' phases */
	double waiting, running, remaining; /* NAN while the queue does not answer */
};

static void hold(struct scaler *scaler, const struct error *error)
{
	if (!scaler->is_holding)
		decision_log(scaler->context, "pool", "hold", NULL,
			     "the queue does not answer, so no worker is added or drained: %s",
			     error->cause);
	scaler->is_holding = true;
	scaler->is_watching = false;
	pool_hold(&scaler->pool);
	scaler->categories.snapshot_s = 0;
	scaler->waiting = scaler->running = scaler->remaining = NAN;
}

static void note_figures(struct scaler *scaler, const struct forecast *forecast)
{
	struct resources size = forecast->bounds.worker;

	if (forecast->too_large && !scaler->has_too_large)
		decision_log(scaler->context, "pool", "pass-over",
			     json_pack("{s:o}", "tasks", json_count(forecast->too_large)),
			     "no worker is added for %.0f of the tasks, because they request more "
			     "than a `worker` has (%.0f core%s and %s)",
			     forecast->too_large, size.cores, PLURAL(size.cores),
			     size.memory_bytes > 0 ? BYTES_TEXT(size.memory_bytes)
						   : "no memory limit");
	scaler->has_too_large = forecast->too_large;
	scaler->running = forecast->running.count;
	scaler->remaining = forecast->remaining;
	scaler->waiting = 0;
	array_each (batch, &forecast->batches)
		scaler->waiting += batch->waiting;
}

static void cycle(struct scaler *scaler)
{
	const struct scale_settings *settings = &scaler->settings;
	CLEANUP(snapshot_free) struct queue_snapshot snapshot = {0};
	struct error error;

	if (!settings->queue.kind->poll(&settings->queue, &snapshot, &error)) {
		hold(scaler, &error);
		return;
	}
	if (scaler->is_holding)
		decision_log(scaler->context, "pool", "resume", NULL, "the queue answers again");
	scaler->is_holding = false;
	categories_update(&scaler->categories, scaler->context, settings->profiles, &snapshot);
	scaler->is_watching = pool_reconcile(&scaler->pool, &snapshot, scaler->is_watching);
	if (!scaler->is_watching)
		return;
	snapshot.forecast.bounds = settings->bounds;
	snapshot.forecast.startup_s = pool_startup_s(&scaler->pool);
	unschedulable_exclude(&scaler->unschedulable, scaler->context,
			      settings->config.start_timeout, &snapshot);
	forecast_decide(&snapshot.forecast);
	note_figures(scaler, &snapshot.forecast);
	scaler->waiting += snapshot.unschedulable;
	scaler->remaining += snapshot.unschedulable;
	pool_resize(&scaler->pool, &snapshot);
}

/* Between cycles this also runs whenever a command of the provider ends or times out. */
static double tick(void *argument)
{
	struct scaler *scaler = argument;
	double start_s = control_now_s(scaler->context),
	       interval_s = scaler->settings.config.interval;

	if (start_s >= scaler->next_cycle_s) {
		cycle(scaler);
		scaler->next_cycle_s =
			fmax(start_s + interval_s, control_now_s(scaler->context) + interval_s / 2);
	}

	bool awaited_listing = scaler->pool.awaits_listing;
	double due_s = pool_advance(&scaler->pool);

	/* The last cycle could decide nothing without the listing, so it is repeated at once. */
	if (awaited_listing && !scaler->pool.awaits_listing)
		scaler->next_cycle_s = 0;
	return fmax(fmin(due_s, scaler->next_cycle_s) - control_now_s(scaler->context), 0);
}

static void add_metrics(void *context, struct metric_set *set)
{
	const struct scaler *scaler = context;
	const struct worker_pool *pool = &scaler->pool;
	const struct metric_row rows[] = {
		{{"queue_up", "Whether the queue answers.", 1}, !scaler->is_holding},
		{{"waiting_tasks", "Tasks that are waiting.", 1}, scaler->waiting},
		{{"running_tasks", "Tasks that are running.", 1}, scaler->running},
		{{"remaining_tasks", "Tasks that will still be waiting after one start-up time.",
		  1},
		 scaler->remaining},
		{{"starting_workers",
		  "whorl's workers that have not joined the queue yet, or have dropped out of it.",
		  1},
		 pool_count(pool, WORKER_STARTING) + pool_count(pool, WORKER_MISSING)},
		{{"ready_workers", "whorl's workers that are in the queue.", 1},
		 pool_count(pool, WORKER_READY)},
		{{"leaving_workers", "whorl's workers that are draining.", 1},
		 pool_count(pool, WORKER_LEAVING)},
		{{"startup_seconds", "The time that a new worker takes to be ready.", 1},
		 pool_startup_s(pool)},
		{{"started_total", "Workers that were requested from the provider.", 1},
		 pool->started},
		{{"drained_total", "Workers that were told to drain.", 1}, pool->drained},
		{{"provider_failures_total",
		  "Requests that failed, and workers that never became ready.", 1},
		 pool->failures},
	};

	metrics_add_rows(set, "scale", rows, COUNT_OF(rows), NULL);
}

bool scale(const struct control_options *options, struct error *error)
{
	CLEANUP(state_close) struct control_state state = {0};
	struct scaler scaler = {.context = options->context};

	control_block_signals();

	bool is_ok = scale_settings_read(&scaler.settings, options->config, error) &&
		     (options->context->is_dry_run ||
		      state_open(&state, options->state_folder, error)) &&
		     pool_open(&scaler.pool, options->context, &scaler.settings, &state, error) &&
		     control_run(options,
				 &(struct control_hooks){&scaler, tick, NULL, add_metrics,
							 .ticks_at_child_exit = true},
				 error);

	categories_free(&scaler.categories);
	unschedulable_free(&scaler.unschedulable);
	pool_close(&scaler.pool);
	scale_settings_free(&scaler.settings);
	return is_ok;
}
