#include "control/scale/pool.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/units.h"
#include "control/decision.h"

#define NEWEST_WEIGHT 0.3
#define LONGEST_BACK_OFF_S 600
#define NAME_VARIABLE "${worker}"

static double phase_age_s(const struct worker_pool *pool, const struct pool_worker *worker)
{
	return control_unix_s(pool->context) - worker->since_s;
}

bool pool_open(struct worker_pool *pool, struct control_context *context,
	       const struct scale_settings *settings, const struct control_state *state,
	       struct error *error)
{
	const struct provider_kind *kind = settings->provider.kind;
	struct worker_list *list = &pool->list;

	*pool = (struct worker_pool){context, state, settings, .provider = settings->provider};
	if (!worker_list_load(list, state, error))
		return false;
	if (list->workers.count && list->provider &&
	    strcmp(list->provider, kind->variant.name) != 0) {
		error_set(error, "the pool still has workers from the provider `%s`",
			  list->provider);
		return error_remedy(error, "Let them drain under the earlier config, or name "
					   "another folder with --state.");
	}
	text_set(&list->provider, kind->variant.name);
	pool->provider.pool_label = list->pool_label;
	pool->provider.state_folder = state->folder;
	pool->awaits_listing = list->workers.count && kind->read_listing;
	array_each (worker, &list->workers) {
		decision_log(context, worker->label, "adopt", NULL, "an earlier run started it");
		/* That run may have left its start command running. Local starts have none. */
		if (worker->is_unconfirmed && worker->phase == WORKER_STARTING &&
		    !kind->shares_this_machine)
			worker->start_ended_s = control_now_s(context) - phase_age_s(pool, worker) +
						settings->config.command_timeout;
	}
	return true;
}

void pool_close(struct worker_pool *pool)
{
	if (pool->listing.pid)
		kill(-pool->listing.pid, SIGKILL);
	sequence_abandon(&pool->listing);
	sequence_abandon(&pool->cleanup);
	text_list_free(&pool->ended);
	text_list_free(&pool->free_names);
	worker_list_free(&pool->list);
}

double pool_startup_s(const struct worker_pool *pool)
{
	return either(pool->list.startup_s, pool->settings->config.startup);
}

size_t pool_count(const struct worker_pool *pool, enum worker_phase phase)
{
	size_t count = 0;

	array_each (worker, &pool->list.workers)
		count += worker->phase == phase;
	return count;
}

void pool_hold(struct worker_pool *pool)
{
	pool->starts_wanted = 0;
	array_each (worker, &pool->list.workers)
		if (!worker->is_stopping)
			worker->stop = STOP_NONE;
}

static void enter_phase(const struct worker_pool *pool, struct pool_worker *worker,
			enum worker_phase phase)
{
	worker->phase = phase;
	worker->since_s = control_unix_s(pool->context);
}

static const char *queue_address(const struct worker_pool *pool)
{
	const struct task_queue *queue = &pool->settings->queue;

	return queue->kind->address ? queue->kind->address(queue) : "";
}

static bool is_backing_off(const struct worker_pool *pool)
{
	return control_now_s(pool->context) < pool->retry_s;
}

/* Many workers may fail for one reason, so a failure during a back-off does not extend it. */
static void back_off(struct worker_pool *pool, const char *subject, const char *cause)
{
	double now_s = control_now_s(pool->context);

	pool->failures++;
	pool_hold(pool);
	if (now_s >= pool->retry_s) {
		pool->back_offs++;
		pool->retry_s = now_s + fmin(pool->settings->config.interval *
						     exp2(++pool->back_offs_in_a_row),
					     LONGEST_BACK_OFF_S);
	}
	decision_log(pool->context, subject, "back-off",
		     json_pack("{s:o}", "pause_s", json_figure(pool->retry_s - now_s)),
		     "%s; whorl will try the provider again in %s", cause,
		     SECONDS_TEXT(pool->retry_s - now_s));
}

/* Requests that were under way together count as one attempt. */
static void fail_request(struct worker_pool *pool, const struct pool_worker *worker,
			 const struct error *error)
{
	if (worker->back_offs_at_request == pool->back_offs) {
		back_off(pool, worker->label, error->cause);
		return;
	}
	pool->failures++;
	decision_log(pool->context, worker->label, "error", NULL, "%s", error->cause);
}

static enum sequence_state advance(const struct worker_pool *pool,
				   struct command_sequence *sequence, char **output,
				   struct error *error)
{
	return sequence_advance(sequence, pool->provider.config_folder,
				pool->settings->config.command_timeout,
				control_now_s(pool->context), output, error);
}

/* A start that failed may still have taken effect. Where that can be checked, the worker stays. */
static void finish_start(struct worker_pool *pool, struct pool_worker *worker,
			 const struct error *failure)
{
	worker->start_ended_s = control_now_s(pool->context);
	worker->is_unconfirmed = pool->start_failed = failure;
	if (!failure) {
		pool->started++;
		return;
	}
	worker->is_gone = worker->phase == WORKER_STARTING && failure->number != ETIMEDOUT &&
			  !pool->provider.kind->read_listing;
	fail_request(pool, worker, failure);
}

static void finish_stop(struct worker_pool *pool, struct pool_worker *worker,
			const struct error *failure)
{
	static const char *const reasons[] = {
		[STOP_IDLE] =
			"it would get no task within the time that a new worker takes to start",
		[STOP_OTHER_QUEUE] = "it was started for a queue at another address",
		[STOP_START_TIMEOUT] = "it did not join the queue within `start_timeout`",
	};
	enum stop_reason reason = worker->stop;
	bool never_joined = reason == STOP_START_TIMEOUT;

	worker->stop = STOP_NONE;
	worker->is_stopping = false;
	if (reason == STOP_PRESUMED_DEAD) {
		/* Stopping a dead worker may well fail, which is not the provider's fault. */
		worker->is_gone = true;
		never_joined = worker->phase == WORKER_STARTING;
		if (!never_joined)
			decision_log(pool->context, worker->label, "gone", NULL,
				     "it left the queue and has not come back");
	} else if (failure) {
		fail_request(pool, worker, failure);
		return;
	} else {
		enter_phase(pool, worker, WORKER_LEAVING);
		pool->drained++;
		decision_log(pool->context, worker->label, "drain", NULL, "%s", reasons[reason]);
	}
	if (never_joined)
		back_off(pool, worker->label, "it never became ready");
}

static void finish_request(struct worker_pool *pool, struct pool_worker *worker,
			   const struct error *failure)
{
	sequence_abandon(&worker->request);
	pool->has_unsaved_changes = true;
	if (worker->is_stopping)
		finish_stop(pool, worker, failure);
	else
		finish_start(pool, worker, failure);
}

static void advance_request(struct worker_pool *pool, struct pool_worker *worker)
{
	struct error error;
	enum sequence_state state = advance(pool, &worker->request, NULL, &error);

	if (state != SEQUENCE_RUNNING)
		finish_request(pool, worker, state == SEQUENCE_FAILED ? &error : NULL);
}

static char *fill_in_name(const char *word, const char *name)
{
	const char *found = strstr(word, NAME_VARIABLE);
	AUTO_FREE char *rest = found ? fill_in_name(found + strlen(NAME_VARIABLE), name) : NULL;

	return found ? alloc_printf("%.*s%s%s", (int)(found - word), word, name, rest)
		     : alloc_string(word);
}

static text_list worker_command(const struct scale_settings *settings, const char *name)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *script = alloc_checked(open_memstream(&text, &size));
	text_list command = {0};

	settings->queue.kind->write_worker(&settings->queue, name, script);
	fclose(script);
	array_each (word, &settings->provider_shared.wrapper)
		array_push(&command, {fill_in_name(*word, name)});
	text_list_extend(&command, NAME_LIST("sh", "-c", text));
	return command;
}

/* The worker is saved before it is requested, so that a crash cannot lose track of it. */
static void begin_start(struct worker_pool *pool)
{
	text_list *names = &pool->free_names;
	char *label = alloc_printf("%s-%lld", pool->list.pool_label, ++pool->list.last_number);
	char *name = names->count ? names->items[--names->count] : alloc_string(label);
	struct pool_worker *worker =
		array_push(&pool->list.workers,
			   {label, name, alloc_string(queue_address(pool)), .is_unconfirmed = true,
			    .back_offs_at_request = pool->back_offs});
	AUTO_TEXT_LIST text_list command = worker_command(pool->settings, name);
	struct error error;

	pool->starts_wanted--;
	enter_phase(pool, worker, WORKER_STARTING);
	if (worker_list_save(&pool->list, pool->state, &error) &&
	    pool->provider.kind->start(&pool->provider, label, &command, &worker->request, &error))
		advance_request(pool, worker);
	else
		finish_request(pool, worker, &error);
}

static void begin_stop(struct worker_pool *pool, struct pool_worker *worker)
{
	struct error error;

	worker->is_stopping = true;
	worker->back_offs_at_request = pool->back_offs;
	if (pool->provider.kind->stop(&pool->provider, worker->label, &worker->request, &error))
		advance_request(pool, worker);
	else
		finish_request(pool, worker, &error);
}

static void note_end(struct worker_pool *pool, struct pool_worker *worker)
{
	worker->is_gone = pool->has_unsaved_changes = true;
	if (worker->phase != WORKER_STARTING)
		decision_log(pool->context, worker->label, "gone", NULL,
			     worker->phase == WORKER_LEAVING ? "it has finished draining"
							     : "it ended by itself");
	else if (!worker->is_unconfirmed)
		back_off(pool, worker->label,
			 "it ended before it was ready (its output, usually in workers.log, says "
			 "why)");
}

static void apply_listing(struct worker_pool *pool, struct worker_listing *listing)
{
	AUTO_TEXT_INDEX struct text_index alive = {0};

	if (pool->listing_failed)
		pool->back_offs_in_a_row = 0;
	pool->listing_failed = pool->awaits_listing = false;
	array_each (label, &listing->alive)
		text_index_add(&alive, *label);
	array_each (worker, &pool->list.workers)
		if (!worker->is_gone && !worker->request.pid &&
		    worker->start_ended_s < pool->listing_began_s &&
		    !text_index_has(&alive, worker->label))
			note_end(pool, worker);
	text_list_free(&pool->ended);
	pool->ended = listing->ended;
	listing->ended = (text_list){0};
}

static void advance_listing(struct worker_pool *pool)
{
	AUTO_FREE char *output = NULL;
	struct worker_listing listing = {0};
	struct error error;
	enum sequence_state state = advance(pool, &pool->listing, &output, &error);

	if (state == SEQUENCE_RUNNING)
		return;
	if (state == SEQUENCE_SUCCEEDED &&
	    pool->provider.kind->read_listing(&pool->provider, output, &listing, &error)) {
		apply_listing(pool, &listing);
	} else {
		pool->listing_failed = pool->awaits_listing = true;
		back_off(pool, "pool", error.cause);
	}
	text_list_free(&listing.alive);
	text_list_free(&listing.ended);
}

static void begin_listing(struct worker_pool *pool)
{
	const struct provider_kind *kind = pool->provider.kind;

	if (!kind->read_listing || pool->listing.pid ||
	    !(pool->list.workers.count || pool->awaits_listing) ||
	    (pool->listing_failed && is_backing_off(pool)))
		return;
	pool->listing_began_s = control_now_s(pool->context);
	if (kind->list_command)
		sequence_add(&pool->listing, kind->list_command(&pool->provider), NULL);
	advance_listing(pool);
}

/* A failure is ignored, since the next listing shows the same workers again. */
static void advance_cleanup(struct worker_pool *pool)
{
	struct error ignored;

	if (advance(pool, &pool->cleanup, NULL, &ignored) == SEQUENCE_RUNNING)
		return;
	array_each (label, &pool->ended)
		pool->provider.kind->stop(&pool->provider, *label, &pool->cleanup, &ignored);
	text_list_free(&pool->ended);
	advance(pool, &pool->cleanup, NULL, &ignored);
}

static size_t count_requests(const struct worker_pool *pool, bool is_stopping)
{
	size_t count = 0;

	array_each (worker, &pool->list.workers)
		count += worker->request.pid && worker->is_stopping == is_stopping;
	return count;
}

/* A stop that came before the end of the start might find nothing to stop. */
static void begin_stops(struct worker_pool *pool)
{
	size_t running = count_requests(pool, true);

	array_each (worker, &pool->list.workers) {
		if (!worker->stop || worker->request.pid || running == MOST_REQUESTS ||
		    control_now_s(pool->context) < worker->start_ended_s)
			continue;
		begin_stop(pool, worker);
		running += worker->is_stopping;
	}
}

static bool may_start(const struct worker_pool *pool)
{
	return pool->starts_wanted && !pool->context->is_dry_run &&
	       count_requests(pool, false) < (pool->start_failed ? 1 : MOST_REQUESTS);
}

static double deadline_of(const struct command_sequence *sequence)
{
	return sequence->pid ? sequence->deadline_s : INFINITY;
}

double pool_advance(struct worker_pool *pool)
{
	array_each (worker, &pool->list.workers)
		if (worker->request.pid)
			advance_request(pool, worker);
	if (pool->listing.pid)
		advance_listing(pool);
	advance_cleanup(pool);
	worker_list_remove_gone(&pool->list);
	begin_stops(pool);
	/* Starts that end at once are limited too, so that signals are handled in between. */
	for (int i = 0; i < MOST_REQUESTS && may_start(pool); i++)
		begin_start(pool);
	worker_list_remove_gone(&pool->list);
	if (pool->has_unsaved_changes)
		worker_list_save(&pool->list, pool->state, &(struct error){0});
	pool->has_unsaved_changes = false;

	double due_s = fmin(deadline_of(&pool->listing), deadline_of(&pool->cleanup));

	array_each (worker, &pool->list.workers)
		due_s = fmin(due_s, deadline_of(&worker->request));
	return may_start(pool) ? control_now_s(pool->context) : due_s;
}

static void mark_ready(struct worker_pool *pool, struct pool_worker *worker, bool was_watching)
{
	/* On average, it joined the queue half an interval before this snapshot. */
	double delay_s = pool->settings->config.interval / 2,
	       took_s = fmax(phase_age_s(pool, worker) - delay_s, delay_s);
	double *mean_s = &pool->list.startup_s;

	if (was_watching && worker->phase == WORKER_STARTING) {
		*mean_s = either(*mean_s + NEWEST_WEIGHT * (took_s - *mean_s), took_s);
		decision_log(pool->context, worker->label, "ready",
			     json_pack("{s:o}", "startup_s", json_figure(took_s)),
			     "it joined the queue after %s", SECONDS_TEXT(took_s));
	}
	pool->back_offs_in_a_row = 0;
	worker->start_ended_s = fmin(worker->start_ended_s, control_now_s(pool->context));
	enter_phase(pool, worker, WORKER_READY);
}

/* If the provider has no listing, absence from the queue is the only sign that a worker died. */
static void update_phase(struct worker_pool *pool, struct pool_worker *worker, bool is_in_queue,
			 bool was_watching)
{
	bool has_listing = pool->provider.kind->read_listing,
	     may_stop = !is_backing_off(pool) && !worker->request.pid;
	double timeout_s = !has_listing && worker->phase == WORKER_MISSING
				   ? pool_startup_s(pool)
				   : pool->settings->config.start_timeout;

	if (worker->is_stopping)
		return;
	/* A stop that has not begun is decided anew in each cycle. */
	worker->stop = STOP_NONE;
	if (worker->phase == WORKER_LEAVING) {
		if (!has_listing && !is_in_queue)
			note_end(pool, worker);
	} else if (is_in_queue) {
		if (worker->phase != WORKER_READY)
			mark_ready(pool, worker, was_watching);
	} else if (may_stop && worker->queue_address &&
		   strcmp(worker->queue_address, queue_address(pool)) != 0) {
		worker->stop = STOP_OTHER_QUEUE;
	} else if (worker->phase == WORKER_READY) {
		enter_phase(pool, worker, WORKER_MISSING);
	} else if (may_stop && phase_age_s(pool, worker) > timeout_s) {
		worker->stop = has_listing ? STOP_START_TIMEOUT : STOP_PRESUMED_DEAD;
	}
}

static void add_to_forecast(const struct worker_pool *pool, const struct pool_worker *worker,
			    struct queue_snapshot *snapshot)
{
	bool is_in_queue = snapshot_find_worker(snapshot, worker->name) >= 0;
	size_t index = snapshot_worker(snapshot, worker->name, pool->settings->bounds.worker);
	struct forecast_worker *row = &snapshot->forecast.workers.items[index];
	double age_s = phase_age_s(pool, worker);

	row->is_own = true;
	row->is_leaving |= worker->stop || worker->phase == WORKER_LEAVING ||
			   (worker->phase == WORKER_MISSING && age_s > pool_startup_s(pool));
	row->ready_in_s = is_in_queue ? 0 : fabs(pool_startup_s(pool) - age_s);
	row->idle_cycles = worker->idle_cycles;
}

bool pool_reconcile(struct worker_pool *pool, struct queue_snapshot *snapshot, bool was_watching)
{
	begin_listing(pool);
	worker_list_remove_gone(&pool->list);
	if (pool->awaits_listing)
		return false;
	array_each (worker, &pool->list.workers) {
		update_phase(pool, worker, snapshot_find_worker(snapshot, worker->name) >= 0,
			     was_watching);
		if (!worker->is_gone)
			add_to_forecast(pool, worker, snapshot);
	}
	worker_list_remove_gone(&pool->list);
	return true;
}

/* Returns how many of the wanted workers can be given a name. */
static size_t choose_names(struct worker_pool *pool, const struct queue_snapshot *snapshot)
{
	const struct task_queue *queue = &pool->settings->queue;
	size_t wanted = snapshot->forecast.to_add;
	AUTO_TEXT_LIST text_list names = {0};
	struct error error;

	text_list_free(&pool->free_names);
	if (!wanted || !queue->kind->list_names)
		return wanted;
	if (!queue->kind->list_names(queue, &names, &error)) {
		back_off(pool, "pool", error.cause);
		return 0;
	}
	for (size_t i = names.count; i--;)
		if (snapshot_find_worker(snapshot, names.items[i]) < 0)
			text_list_add(&pool->free_names, names.items[i]);
	return fmin(wanted, pool->free_names.count);
}

static void log_addition(struct worker_pool *pool, const struct forecast *forecast, size_t count)
{
	AUTO_FREE char *for_tasks = alloc_printf(
		"because %.0f task%s will still be waiting in %s%s", forecast->remaining,
		PLURAL(forecast->remaining), SECONDS_TEXT(forecast->startup_s),
		forecast->is_at_capacity   ? "; more workers would exceed `capacity`"
		: forecast->wanted < count ? ", and to reach `min_workers`"
					   : "");

	decision_log(pool->context, "pool", "add",
		     json_pack("{s:I, s:o, s:o}", "workers", (json_int_t)count, "remaining_tasks",
			       json_count(forecast->remaining), "startup_s",
			       json_figure(forecast->startup_s)),
		     "adding %zu worker%s, %s", count, PLURAL(count),
		     forecast->wanted ? for_tasks : "to reach `min_workers`");
}

void pool_resize(struct worker_pool *pool, const struct queue_snapshot *snapshot)
{
	const struct forecast *forecast = &snapshot->forecast;
	size_t count = is_backing_off(pool) ? 0 : choose_names(pool, snapshot);

	array_each (worker, &pool->list.workers) {
		const struct forecast_worker *row =
			&forecast->workers.items[snapshot_find_worker(snapshot, worker->name)];

		worker->idle_cycles = row->idle_cycles;
		if (row->should_leave && !is_backing_off(pool))
			worker->stop = STOP_IDLE;
	}
	/* Starts left over from the last cycle (in a dry run, all) were logged then. */
	if (count && count != pool->starts_wanted)
		log_addition(pool, forecast, count);
	pool->starts_wanted = count;
	pool->has_unsaved_changes = true;
}
