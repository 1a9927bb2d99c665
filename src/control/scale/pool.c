#include "control/scale/pool.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "control/decision.h"
#include "model/command_line.h"

#define STATE_NAME "pool"
#define NEWEST_WEIGHT 0.3
#define LONGEST_BACK_OFF_S 600
/* So that it looks at the queue, and at signals, in between. */
#define LONGEST_RESIZE_S 10

static double unix_s(void)
{
	return seconds(clock_read_ns(CLOCK_REALTIME));
}

static bool save(const struct pool *pool, struct error *error)
{
	return state_save(pool->state, STATE_NAME, pool->kept, error);
}

static bool is_in(const json_t *worker, const char *phase)
{
	return !strcmp(json_text_at(worker, "phase") ?: "", phase);
}

static void enter(json_t *worker, const char *phase)
{
	json_object_set_new(worker, "phase", json_string(phase));
	json_object_set_new(worker, "since_s", json_real(unix_s()));
}

bool pool_open(struct pool *pool, const struct pool_settings *settings, const struct state *state,
	       struct error *error)
{
	const char *kind = settings->provider_kind->name, *label;
	uint64_t chance = 0;
	json_t *worker;

	*pool = (struct pool){state, .kept = state_load(state, STATE_NAME, error)};
	if (!pool->kept ||
	    (getentropy(&chance, sizeof(chance)) && !error_system(error, "cannot name the pool")))
		return false;

	AUTO_JSON json_t *fresh =
		json_pack("{s:o, s:s, s:i, s:{}}", "label",
			  json_sprintf("whorl-%010llx", (unsigned long long)chance >> 24),
			  "provider", kind, "number", 0, "workers");

	json_object_update_missing(pool->kept, fresh);
	pool->workers = json_object_get(pool->kept, "workers");
	pool->provider = (struct provider){settings, json_text_at(pool->kept, "label") ?: "whorl",
					   state->folder};
	if (json_object_size(pool->workers) &&
	    strcmp(json_text_at(pool->kept, "provider") ?: "", kind) != 0) {
		error_set(error, "the pool still has workers of another provider");
		return error_remedy(error, "Let them drain under the earlier config, or name "
					   "another folder with --state.");
	}
	json_object_set_new(pool->kept, "provider", json_string(kind));
	json_object_foreach (pool->workers, label, worker)
		decision_log(label, "adopt", NULL, "an earlier run started it");
	return true;
}

void pool_close(struct pool *pool)
{
	json_decref(pool->kept);
}

double pool_startup_s(const struct pool *pool)
{
	return either(json_number_at(pool->kept, "startup_s"), pool->provider.settings->startup_s);
}

size_t pool_count(const struct pool *pool, const char *phase)
{
	const char *label;
	json_t *worker;
	size_t count = 0;

	json_object_foreach (pool->workers, label, worker)
		count += is_in(worker, phase);
	return count;
}

/* Many workers may fail of one cause, so only the first of them makes the pause longer. */
static bool back_off(struct pool *pool, const char *subject, const char *cause)
{
	double now_s = clock_now_s();

	pool->failures++;
	if (now_s >= pool->retry_s)
		pool->retry_s = now_s + fmin(pool->provider.settings->interval_s *
						     exp2(++pool->failures_in_a_row),
					     LONGEST_BACK_OFF_S);
	decision_log(subject, "back-off",
		     json_pack("{s:o}", "pause_s", json_figure(pool->retry_s - now_s)),
		     "%s; the provider is left alone for %s", cause,
		     SECONDS_TEXT(pool->retry_s - now_s));
	return false;
}

static bool drain(struct pool *pool, const char *label, json_t *worker, const char *reason)
{
	struct error error;

	if (!pool->provider.settings->provider_kind->stop(&pool->provider, label, &error))
		return back_off(pool, label, error.cause);
	enter(worker, "leaving");
	pool->drained++;
	decision_log(label, "drain", NULL, "%s", reason);
	return true;
}

/* It became ready half an interval ago, on average. */
static void welcome(struct pool *pool, const char *label, json_t *worker, bool was_watching)
{
	double interval_s = pool->provider.settings->interval_s,
	       earlier_s = json_number_at(pool->kept, "startup_s");
	double took_s =
		fmax(unix_s() - json_number_at(worker, "since_s") - interval_s / 2, interval_s / 2);

	if (was_watching && is_in(worker, "starting")) {
		json_object_set_new(
			pool->kept, "startup_s",
			json_real(
				either(earlier_s + NEWEST_WEIGHT * (took_s - earlier_s), took_s)));
		decision_log(label, "ready", json_pack("{s:o}", "startup_s", json_figure(took_s)),
			     "it took %s", SECONDS_TEXT(took_s));
	}
	pool->failures_in_a_row = 0;
	enter(worker, "ready");
}

static void note_end(struct pool *pool, const char *label, const json_t *worker)
{
	if (json_at(worker, "is_doubtful") && is_in(worker, "starting"))
		return;
	if (is_in(worker, "starting"))
		back_off(pool, label,
			 "it ended before it was ready, and its output, as in workers.log, tells "
			 "why");
	else
		decision_log(label, "gone", NULL,
			     is_in(worker, "leaving") ? "it has left" : "it ended by itself");
}

/* Where no list tells whether it lives, its absence from the queue is all that there is to go by.
 */
static bool is_overdue(const struct pool *pool, const json_t *worker, bool is_listed)
{
	return unix_s() - json_number_at(worker, "since_s") >
	       (!is_listed && is_in(worker, "missing") ? pool_startup_s(pool)
						       : pool->provider.settings->start_timeout_s);
}

/* It may well be dead, so a failure to stop it is none of the provider's. */
static void write_off(struct pool *pool, const char *label, const json_t *worker)
{
	pool->provider.settings->provider_kind->stop(&pool->provider, label, &(struct error){0});
	if (is_in(worker, "starting"))
		back_off(pool, label, "it never became ready");
	else
		decision_log(label, "gone", NULL, "it left the queue, and has not come back");
}

static const char *queue_address(const struct pool *pool)
{
	return json_text_at(pool->provider.settings->queue, "address") ?: "";
}

static bool serves_another(const struct pool *pool, const json_t *worker)
{
	const char *address = json_text_at(worker, "address");

	return address && strcmp(address, queue_address(pool)) != 0;
}

/* Returns whether it is still there. One that the queue lost may come back, as after its restart.
 */
static bool follow(struct pool *pool, const char *label, json_t *worker, bool is_seen,
		   const json_t *alive, bool was_watching)
{
	bool is_leaving = is_in(worker, "leaving");

	if (alive ? !json_object_get(alive, label) : is_leaving && !is_seen) {
		note_end(pool, label, worker);
		return false;
	}
	if (is_leaving || (is_seen && is_in(worker, "ready")))
		return true;
	if (is_seen) {
		welcome(pool, label, worker, was_watching);
	} else if (clock_now_s() >= pool->retry_s && serves_another(pool, worker)) {
		drain(pool, label, worker, "it was started for a queue at another address");
	} else if (is_in(worker, "ready")) {
		enter(worker, "missing");
	} else if (clock_now_s() >= pool->retry_s && is_overdue(pool, worker, alive)) {
		if (!alive) {
			write_off(pool, label, worker);
			return false;
		}
		if (drain(pool, label, worker, "it did not join the queue within start_timeout"))
			back_off(pool, label, "it never became ready");
	}
	return true;
}

static const char *name_of(const json_t *worker)
{
	return json_text_at(worker, "name") ?: "";
}

static void enrol(const struct pool *pool, const json_t *worker, struct census *census)
{
	bool is_seen = census_find_worker(census, name_of(worker)) >= 0;
	size_t number =
		census_worker(census, name_of(worker), pool->provider.settings->bounds.worker);
	struct forecast_worker *row = &census->forecast.workers.items[number];
	double age_s = unix_s() - json_number_at(worker, "since_s");

	row->is_own = true;
	row->is_leaving |= is_in(worker, "leaving") ||
			   (is_in(worker, "missing") && age_s > pool_startup_s(pool));
	row->ready_in_s = is_seen ? 0 : fabs(pool_startup_s(pool) - age_s);
	row->needless_cycles = either(json_number_at(worker, "needless_cycles"), 0);
}

bool pool_reconcile(struct pool *pool, struct census *census, bool was_watching)
{
	const struct provider_kind *kind = pool->provider.settings->provider_kind;
	AUTO_JSON json_t *alive =
		kind->list && json_object_size(pool->workers) ? json_object() : NULL;
	struct error error;
	const char *label;
	json_t *worker;
	void *next;

	if (alive && pool->is_silent && clock_now_s() < pool->retry_s)
		return false;
	if (alive && !kind->list(&pool->provider, alive, &error)) {
		pool->is_silent = true;
		return back_off(pool, "pool", error.cause);
	}
	if (pool->is_silent)
		pool->failures_in_a_row = 0;
	pool->is_silent = false;
	json_object_foreach_safe (pool->workers, next, label, worker) {
		if (follow(pool, label, worker, census_find_worker(census, name_of(worker)) >= 0,
			   alive, was_watching))
			enrol(pool, worker, census);
		else
			json_object_del(pool->workers, label);
	}
	return true;
}

static json_t *worker_words(const struct pool_settings *settings, const char *name)
{
	AUTO_JSON json_t *values = json_pack("{s:s}", "worker", name);
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *script = alloc_checked(open_memstream(&text, &size));
	json_t *words = json_array();

	settings->queue_kind->write_worker(settings, name, script);
	fclose(script);
	each_item (word, json_at(settings->provider, "wrapper")) {
		AUTO_FREE char *filled = command_line_fill(json_string_value(word), values, NULL);

		json_array_append_new(words, json_text(filled));
	}
	json_array_append_new(words, json_string("sh"));
	json_array_append_new(words, json_string("-c"));
	json_array_append_new(words, json_text(text));
	return words;
}

/* It is on record before it is asked for, and stays there if the request may have gone through. */
static bool add(struct pool *pool, const char *name)
{
	const struct pool_settings *settings = pool->provider.settings;
	json_int_t number = json_integer_value(json_object_get(pool->kept, "number")) + 1;
	AUTO_FREE char *label = alloc_printf("%s-%lld", pool->provider.pool_label, number);
	AUTO_JSON json_t *words = worker_words(settings, name ?: label);
	json_t *worker =
		json_pack("{s:s, s:s}", "name", name ?: label, "address", queue_address(pool));
	struct error error;

	enter(worker, "starting");
	json_object_set_new(pool->kept, "number", json_integer(number));
	json_object_set_new(pool->workers, label, worker);
	if (save(pool, &error) &&
	    settings->provider_kind->start(&pool->provider, label, words, &error)) {
		pool->started++;
		return true;
	}
	json_object_set_new(worker, "is_doubtful", json_true());
	if (error.number != ETIMEDOUT && !settings->provider_kind->list)
		json_object_del(pool->workers, label);
	return back_off(pool, label, error.cause);
}

/* NULL where any name will do. */
static bool list_free_names(struct pool *pool, const struct census *census, json_t **names)
{
	const struct pool_settings *settings = pool->provider.settings;
	struct error error;
	AUTO_JSON json_t *all = settings->queue_kind->list_names
					? settings->queue_kind->list_names(settings, &error)
					: NULL;

	*names = all ? json_array() : NULL;
	each_item (name, all)
		if (census_find_worker(census, json_string_value(name)) < 0)
			json_array_append(*names, name);
	return all || !settings->queue_kind->list_names || back_off(pool, "pool", error.cause);
}

static void grow(struct pool *pool, const struct census *census, double end_s)
{
	const struct forecast *forecast = &census->forecast;
	AUTO_JSON json_t *names = NULL;
	size_t count =
		forecast->to_add && list_free_names(pool, census, &names) ? forecast->to_add : 0;

	count = names && json_array_size(names) < count ? json_array_size(names) : count;
	if (count && (pool->state->folder || count != pool->pretended))
		decision_log("pool", "add",
			     json_pack("{s:I, s:o, s:o}", "workers", (json_int_t)count,
				       "remaining_tasks", json_count(forecast->remaining),
				       "startup_s", json_figure(forecast->startup_s)),
			     "%zu worker%s, since %.0f task%s will still wait in %s%s", count,
			     PLURAL(count), forecast->remaining, PLURAL(forecast->remaining),
			     SECONDS_TEXT(forecast->startup_s),
			     forecast->is_at_capacity	? "; more would use more than the capacity"
			     : forecast->wanted < count ? ", and to keep min_workers"
							: "");
	pool->pretended = count;
	for (size_t i = 0; pool->state->folder && i < count && clock_now_s() < end_s &&
			   add(pool, json_string_value(json_array_get(names, i)));
	     i++)
		continue;
}

void pool_resize(struct pool *pool, struct census *census)
{
	double end_s = clock_now_s() + LONGEST_RESIZE_S;
	const char *label;
	json_t *worker;

	json_object_foreach (pool->workers, label, worker) {
		const struct forecast_worker *row =
			&census->forecast.workers
				 .items[census_find_worker(census, name_of(worker))];

		json_object_set_new(worker, "needless_cycles", json_integer(row->needless_cycles));
		if (row->should_leave && clock_now_s() >= pool->retry_s && clock_now_s() < end_s)
			drain(pool, label, worker,
			      "it would get no task before a new worker could be ready");
	}
	if (clock_now_s() >= pool->retry_s)
		grow(pool, census, end_s);
	save(pool, &(struct error){0});
}
