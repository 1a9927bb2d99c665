#include "control/scale/stuck.h"

#include "base/clock.h"
#include "control/decision.h"

/* At the usual interval, twice the longest that Slurm takes to look at its queue. */
#define PATIENT_CYCLES 12

/* Only whorl's own tell what a new one would take. */
static bool has_idle_worker(const struct forecast *forecast, const bool *is_busy, struct size asked)
{
	array_each (worker, &forecast->workers)
		if (worker->is_own && !worker->is_leaving && !worker->ready_in_s &&
		    !is_busy[worker - forecast->workers.items] &&
		    !(asked.cores > worker->size.cores) &&
		    !(asked.memory_bytes > worker->size.memory_bytes))
			return true;
	return false;
}

/* A queue that hands out brief tasks may look idle at every glance. */
static double count_progress(const struct census *census, const char *category)
{
	return json_number_value(json_object_get(census->finished, category));
}

void stuck_pass_over(json_t **known, const struct pool_settings *settings, struct census *census)
{
	struct forecast *forecast = &census->forecast;
	AUTO_FREE bool *is_busy = alloc_zeroed(forecast->workers.count + 1, sizeof(bool));
	AUTO_JSON json_t *earlier = *known;
	double now_s = clock_now_s();

	*known = json_object();
	array_each (task, &forecast->running)
		is_busy[task->worker] = true;
	array_each (batch, &forecast->batches) {
		const char *category = census->categories.items[batch - forecast->batches.items];
		AUTO_FREE char *key = alloc_printf("%g %.0f %s", batch->asked.cores,
						   batch->asked.memory_bytes, category);
		const json_t *before = json_object_get(earlier, key);
		double progress = count_progress(census, category),
		       since_s = json_number_at(before, "since_s");
		/* After a while they get another try, in case that the workers have changed. */
		double stuck = now_s - since_s < settings->start_timeout_s
				       ? fmin(json_number_at(before, "stuck"), batch->waiting)
				       : 0;
		bool is_passed = batch->waiting > stuck && !census->has_waiting_gang &&
				 has_idle_worker(forecast, is_busy, batch->asked) &&
				 progress == json_number_at(before, "progress") &&
				 batch->waiting >= json_number_at(before, "waiting");
		double cycles = is_passed ? json_number_at(before, "cycles") + 1 : 0;

		if (cycles >= PATIENT_CYCLES) {
			stuck = batch->waiting;
			since_s = now_s;
			decision_log(category, "pass-over",
				     json_pack("{s:o}", "tasks", json_count(stuck)),
				     "an idle worker does not get its %.0f waiting task%s, so more "
				     "than cores and memory is lacking",
				     stuck, stuck == 1 ? "" : "s");
		}
		json_object_set_new_nocheck(*known, key,
					    json_pack("{s:f, s:f, s:f, s:f, s:o}", "stuck", stuck,
						      "cycles", cycles, "progress", progress,
						      "waiting", batch->waiting, "since_s",
						      json_figure(since_s)));
		batch->waiting -= stuck;
		census->stuck += stuck;
	}
}
