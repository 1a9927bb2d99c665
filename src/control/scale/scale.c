#include "control/scale/scale.h"

#include "base/clock.h"
#include "base/units.h"
#include "control/decision.h"
#include "control/scale/categories.h"
#include "control/scale/pool.h"
#include "control/scale/stuck.h"

struct scaler {
	struct pool_settings settings;
	struct pool pool;
	struct categories categories;
	json_t *stuck;
	bool is_holding, has_too_large;
	double waiting, running, remaining; /* NAN while the queue is silent */
};

static void hold(struct scaler *scaler, const struct error *error)
{
	if (!scaler->is_holding)
		decision_log("pool", "hold", NULL, "the queue does not answer: %s", error->cause);
	scaler->is_holding = true;
	scaler->categories.counted_s = 0;
	scaler->waiting = scaler->running = scaler->remaining = NAN;
}

static void note_figures(struct scaler *scaler, const struct forecast *forecast)
{
	struct size size = forecast->bounds.worker;

	if (forecast->too_large && !scaler->has_too_large)
		decision_log("pool", "pass-over",
			     json_pack("{s:o}", "tasks", json_count(forecast->too_large)),
			     "%.0f of the tasks ask for more than a `worker` has, which is %.0f "
			     "core%s and %s",
			     forecast->too_large, size.cores, PLURAL(size.cores),
			     size.memory_bytes > 0 ? BYTES_TEXT(size.memory_bytes) : "any memory");
	scaler->has_too_large = forecast->too_large;
	scaler->running = forecast->running.count;
	scaler->remaining = forecast->remaining;
	scaler->waiting = 0;
	array_each (batch, &forecast->batches)
		scaler->waiting += batch->waiting;
}

static void cycle(struct scaler *scaler)
{
	const struct pool_settings *settings = &scaler->settings;
	CLEANUP(census_free) struct census census = census_new();
	bool was_watching = scaler->categories.counted_s;
	struct error error;

	if (!settings->queue_kind->count(settings, &census, &error)) {
		hold(scaler, &error);
		return;
	}
	if (scaler->is_holding)
		decision_log("pool", "resume", NULL, "the queue answers");
	scaler->is_holding = false;
	categories_learn(&scaler->categories, settings->profiles, &census);
	if (!pool_reconcile(&scaler->pool, &census, was_watching))
		return;
	census.forecast.bounds = settings->bounds;
	census.forecast.startup_s = pool_startup_s(&scaler->pool);
	stuck_pass_over(&scaler->stuck, settings, &census);
	forecast_decide(&census.forecast);
	note_figures(scaler, &census.forecast);
	scaler->waiting += census.stuck;
	scaler->remaining += census.stuck;
	pool_resize(&scaler->pool, &census);
}

static double tick(void *context)
{
	struct scaler *scaler = context;
	double start_s = clock_now_s(), interval_s = scaler->settings.interval_s;

	cycle(scaler);
	return fmax(interval_s - (clock_now_s() - start_s), interval_s / 2);
}

static void add_metrics(void *context, struct metric_set *set)
{
	const struct scaler *scaler = context;
	const struct pool *pool = &scaler->pool;
	const struct metric_row rows[] = {
		{{"queue_up", "Whether the queue answers.", 1}, !scaler->is_holding},
		{{"waiting_tasks", "Tasks that wait.", 1}, scaler->waiting},
		{{"running_tasks", "Tasks that run.", 1}, scaler->running},
		{{"remaining_tasks", "Tasks that will still wait after one start-up time.", 1},
		 scaler->remaining},
		{{"starting_workers", "Own workers that the queue does not have yet, or has lost.",
		  1},
		 pool_count(pool, "starting") + pool_count(pool, "missing")},
		{{"ready_workers", "Own workers that it has.", 1}, pool_count(pool, "ready")},
		{{"leaving_workers", "Own workers that were told to drain.", 1},
		 pool_count(pool, "leaving")},
		{{"startup_seconds", "The time that a new worker takes to be ready.", 1},
		 pool_startup_s(pool)},
		{{"started_total", "Workers that were asked for.", 1}, pool->started},
		{{"drained_total", "Workers that were told to drain.", 1}, pool->drained},
		{{"provider_failures_total",
		  "Requests that failed, and workers that never became ready.", 1},
		 pool->failures},
	};

	metrics_add_rows(set, "scale", rows, COUNT_OF(rows), NULL);
}

bool scale(const struct control_options *options, struct error *error)
{
	CLEANUP(state_close) struct state state = {0};
	struct scaler scaler = {0};

	control_prepare(options);

	bool is_well =
		pool_settings_read(&scaler.settings, options->config, error) &&
		(options->is_dry || state_open(&state, options->state_folder, error)) &&
		pool_open(&scaler.pool, &scaler.settings, &state, error) &&
		control_run(options, &(struct control_hooks){&scaler, tick, NULL, add_metrics},
			    error);

	categories_free(&scaler.categories);
	json_decref(scaler.stuck);
	pool_close(&scaler.pool);
	pool_settings_free(&scaler.settings);
	return is_well;
}
