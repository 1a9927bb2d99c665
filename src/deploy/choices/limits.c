/* GPUs, memory and time. */
#include <string.h>

#include "base/units.h"
#include "deploy/choices/parts.h"
#include "deploy/schedulers/scheduler.h"
#include "plan/advice.h"

#define MINUTE_S 60
/* A pilot has seen only the beginning. */
#define PILOT_MEMORY_FACTOR 2
#define FACTOR_AFTER_EXHAUSTION 2
#define STAGING_FACTOR 2
/* For a trial's start, its copying and its end. */
#define TRIAL_EXTRA_S 300

void take_stated_limits(struct plan *plan)
{
	const json_t *job = plan->job->root;
	const struct target *target = plan->target;
	double longest_s = document_seconds(plan->partition, "time_limit");
	bool tells_gpus = target->gpus.items || target->cores > 0;

	plan->gpus = fmin(ceil(either(json_number_at(job, "resources.gpus"), 0)), 1e4);
	plan->memory_bytes = document_bytes(job, "resources.memory");
	plan->time_s = document_seconds(job, "resources.time");
	if (plan->gpus > (double)target->gpus.count && tells_gpus)
		plan_note(plan->lacks, "the job asks for %d GPU%s on a node, and %s has %.0f",
			  plan->gpus, PLURAL(plan->gpus), target->name, (double)target->gpus.count);
	if (plan->memory_bytes > target->memory.bytes)
		plan_note(plan->lacks, "the job asks for %s on a node, and %s has %s",
			  BYTES_TEXT(plan->memory_bytes), target->name,
			  BYTES_TEXT(target->memory.bytes));
	if (plan->time_s > longest_s)
		plan_note(plan->lacks, "the job asks for %s, and %s allows %s",
			  SECONDS_TEXT(plan->time_s), target->name, SECONDS_TEXT(longest_s));
}

static struct demand demand_of_run(const struct earlier_run *past)
{
	const json_t *record = past->run.record;

	return demand_of(legacy_typed(past->fingerprint),
			 (double[RESOURCE_COUNT]){NAN, json_number_at(record, "memory_bytes"),
						  json_number_at(record, "time_limit_s")});
}

static struct size_advice advice_from_repeats(const struct plan *plan)
{
	ARRAY(struct demand) demands = {0};

	array_each (past, &plan->history->runs) {
		bool is_cut = json_at(past->run.record, "cutoff_s") && !past->is_whole;

		if (past != plan->base && (is_cut ||
					   (plan->base->is_whole &&
					    strcmp(past->partition, plan->base->partition) != 0) ||
					   !history_are_alike(past, plan->base)))
			continue;

		struct demand *demand = array_push(&demands, demand_of_run(past));

		/* It was left on purpose, so what it had is no sign of what it needs. */
		if (past->run.has_moved || !past->run.has_ended || is_cut)
			demand->of[RESOURCE_MEMORY].requested = NAN;
	}

	struct size_advice advice = advice_for(NULL, NULL, demands.items, demands.count);

	array_free(&demands);
	return advice;
}

static void learn_memory(struct plan *plan, const struct size_advice *advice)
{
	const struct earlier_run *base = plan->base;
	const struct layout *layout = &plan->layout;
	double nodes = json_number_at(base->run.record, "nodes");
	/* The data may be divided among the ranks, or each may have all of it. */
	double growth =
		fmax(fmax(nodes / layout->nodes, layout->slots / ceil(base->ranks / nodes)), 1);
	/* So may each thread, or each worker that a program starts for a CPU. */
	double node_cpus = json_number_at(base->run.record, "cpus") / nodes;

	growth = fmax(growth, (double)layout->slots * layout->slot_cpus / node_cpus);

	double bytes =
		advice->advice.memory_bytes * growth * (base->is_whole ? 1 : PILOT_MEMORY_FACTOR);

	if (!strcasecmp(json_text_at(plan->storage, "class") ?: "", "memory") &&
	    !json_at(base->run.record, "storage"))
		bytes += json_number_at(base->fingerprint, "io.read_bytes") +
			 json_number_at(base->fingerprint, "io.write_bytes");
	if (!(bytes > 0) || isnan(nodes))
		return;
	/* A later phase may take any amount, so only a job that can be run again is given less. */
	if (!base->is_whole && !plan->stage.may_retry) {
		double had_bytes = demand_of_run(base).of[RESOURCE_MEMORY].requested;

		if (!(had_bytes > 0)) {
			plan_explain(plan, "Memory",
				     "the scheduler's default, since %s did not run to the end",
				     base->name);
			return;
		}
		if (had_bytes >= bytes) {
			plan->memory_bytes =
				MIB * floor(fmin(had_bytes, plan->target->memory.bytes) / MIB);
			plan_explain(
				plan, "Memory",
				"%s on each node, as %s had, since that did not run to the end",
				BYTES_TEXT(plan->memory_bytes), base->name);
			return;
		}
	}
	plan->memory_bytes = MIB * floor(fmin(bytes, plan->target->memory.bytes) / MIB);
	plan_explain(plan, "Memory", "%s on each node, from a peak of %s with a margin",
		     BYTES_TEXT(plan->memory_bytes), BYTES_TEXT(advice->seen.memory_bytes));
}

static void learn_time(struct plan *plan, const struct size_advice *advice)
{
	const struct earlier_run *base = plan->base;
	const struct layout *layout = &plan->layout;
	double shrinking = fmax(base->ranks * fmin(base->threads, base->usable_threads) /
					((double)layout->ranks * layout->threads),
				1);
	double move = json_number_at(plan->prediction, "high_s") / base->wall_s;
	bool has_moved = strcmp(base->partition, plan->target->name) != 0;
	double time_s = advice->advice.time_limit_s * shrinking * (has_moved ? move : 1) +
			STAGING_FACTOR * fmax(base->run.elapsed_s - base->wall_s, 0);

	if (!(time_s > 0))
		return;
	plan->time_s = fmin(MINUTE_S * ceil(time_s / MINUTE_S),
			    document_seconds(plan->partition, "time_limit"));
	plan_explain(plan, "Time", "%s, from a run of %s with a margin", SECONDS_TEXT(plan->time_s),
		     SECONDS_TEXT(advice->seen.wall_s));
}

static void learn_limits(struct plan *plan)
{
	const struct earlier_run *base = plan->base;

	if (!isnan(plan->memory_bytes) && !isnan(plan->time_s))
		return;
	/* A first stage is there to size the second, whose image is the same for its partition. */
	if (document_flag(base->run.record, "is_reduced") ||
	    (base->run.has_ended && !plan_has_image_of(plan, base))) {
		plan_explain(plan, "Limits", "none from %s, which %s", base->name,
			     document_flag(base->run.record, "is_reduced") ? "did a smaller problem"
									   : "had another image");
		return;
	}

	CLEANUP(size_advice_free) struct size_advice advice = advice_from_repeats(plan);

	if (isnan(plan->memory_bytes))
		learn_memory(plan, &advice);
	if (isnan(plan->time_s) && base->is_whole)
		learn_time(plan, &advice);
}

/* Of a limit that the user stated and has since left out, the scheduler's default may be more. */
static bool would_recur(const struct shortfall *shortfall, double planned)
{
	return isnan(planned) ? !shortfall->was_stated : !(planned > shortfall->had);
}

/* Where nothing tells what it had, it gets all that there is, and the next run what it needed. */
static void raise_memory(struct plan *plan, const struct shortfall *shortfall)
{
	double bytes = fmin(FACTOR_AFTER_EXHAUSTION * shortfall->had, plan->target->memory.bytes);

	if (!(bytes > either(shortfall->had, 0)))
		plan_note(plan->warnings,
			  "%s ran out of memory, and no more is known to be on a node; state the "
			  "job's `memory`, or more nodes",
			  shortfall->name);
	if (!(bytes > 0))
		return;
	plan->memory_bytes = MIB * floor(bytes / MIB);
	plan_explain(plan, "Memory", "%s on each node, since %s ran out of %s",
		     BYTES_TEXT(plan->memory_bytes), shortfall->name,
		     shortfall->had > 0 ? BYTES_TEXT(shortfall->had) : "the scheduler's default");
}

static void raise_time(struct plan *plan, const struct shortfall *shortfall)
{
	double time_s = fmin(FACTOR_AFTER_EXHAUSTION * shortfall->had,
			     document_seconds(plan->partition, "time_limit"));

	if (!(time_s > either(shortfall->had, 0)))
		plan_note(plan->warnings,
			  "%s ran out of time, and no more is known to be allowed; state the job's "
			  "`time`, or more ranks",
			  shortfall->name);
	if (!(time_s > 0))
		return;
	plan->time_s = time_s;
	plan_explain(plan, "Time", "%s, since %s ran out of %s", SECONDS_TEXT(time_s),
		     shortfall->name,
		     shortfall->had > 0 ? SECONDS_TEXT(shortfall->had) : "the scheduler's default");
}

/* Whatever its layout, a limit that ended a run is not asked for again. The newest tells most. */
static void raise_outgrown(struct plan *plan, bool may_set_memory, bool may_set_time)
{
	array_each (shortfall, &plan->history->shortfalls) {
		bool *may_set = shortfall->is_of_memory ? &may_set_memory : &may_set_time;

		if (!*may_set ||
		    !would_recur(shortfall,
				 shortfall->is_of_memory ? plan->memory_bytes : plan->time_s))
			continue;
		(shortfall->is_of_memory ? raise_memory : raise_time)(plan, shortfall);
		*may_set = false;
	}
}

void choose_limits(struct plan *plan)
{
	double steps = json_array_size(json_at(plan->job->root, "steps"));

	/* Here nothing else would keep to a time, and nothing is gained by a close limit. */
	if (!plan->scheduler->write_directives) {
		plan->cutoff_s = fmin(plan->cutoff_s, plan->time_s);
		return;
	}
	if (plan->cutoff_s > 0)
		plan->time_s = fmin(fmin(plan->time_s, plan->cutoff_s * steps + TRIAL_EXTRA_S),
				    document_seconds(plan->partition, "time_limit"));

	bool may_set_memory = isnan(plan->memory_bytes), may_set_time = isnan(plan->time_s);

	if (plan->base)
		learn_limits(plan);
	raise_outgrown(plan, may_set_memory, may_set_time);
}
