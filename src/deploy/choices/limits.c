/* GPUs, memory and time. */
#include <string.h>

#include "base/units.h"
#include "deploy/choices/parts.h"
#include "deploy/schedulers/scheduler.h"
#include "plan/advice.h"

#define MINUTE_S 60
/* A pilot has seen only the beginning. */
#define PILOT_MEMORY_FACTOR 2
#define STAGING_FACTOR 2
/* For a trial's start, its copying and its end. */
#define TRIAL_EXTRA_S 300

void take_stated_limits(struct plan *plan)
{
	const json_t *job = plan->job->root;
	const struct target *target = plan->target;
	double longest_s = document_seconds(plan->partition, "time_limit");
	bool tells_gpus = fingerprint_get(target->document, "gpus") || target->cores > 0;

	plan->gpus = fmin(ceil(either(fingerprint_number(job, "resources.gpus"), 0)), 1e4);
	plan->memory_bytes = document_bytes(job, "resources.memory");
	plan->time_s = document_seconds(job, "resources.time");
	if (plan->gpus > target->gpus && tells_gpus)
		plan_note(plan->lacks, "the job asks for %d GPU%s on a node, and %s has %.0f",
			  plan->gpus, PLURAL(plan->gpus), target->name, target->gpus);
	if (plan->memory_bytes > target->memory_bytes)
		plan_note(plan->lacks, "the job asks for %s on a node, and %s has %s",
			  BYTES_TEXT(plan->memory_bytes), target->name,
			  BYTES_TEXT(target->memory_bytes));
	if (plan->time_s > longest_s)
		plan_note(plan->lacks, "the job asks for %s, and %s allows %s",
			  SECONDS_TEXT(plan->time_s), target->name, SECONDS_TEXT(longest_s));
}

static json_t *advice_from_repeats(const struct plan *plan)
{
	ARRAY(struct demand) demands = {0};

	array_each (past, &plan->history->runs) {
		const json_t *record = past->run.record;
		double requested[RESOURCE_COUNT] = {NAN, fingerprint_number(record, "memory_bytes"),
						    fingerprint_number(record, "time_limit_s")};
		bool is_cut = fingerprint_get(record, "cutoff_s") && !past->is_whole;

		if (past != plan->base && (is_cut ||
					   (plan->base->is_whole &&
					    strcmp(past->partition, plan->base->partition) != 0) ||
					   !history_are_alike(past, plan->base)))
			continue;

		struct demand *demand =
			array_push(&demands, demand_of(past->fingerprint, requested));

		/* A first stage was left on purpose, so what it had is no sign of what it needs. */
		if (past->run.has_moved || !past->run.has_ended)
			demand->of[RESOURCE_MEMORY].requested = NAN;
	}

	json_t *advice = advice_for(NULL, NULL, demands.items, demands.count);

	array_free(&demands);
	return advice;
}

static void learn_memory(struct plan *plan, const json_t *advice)
{
	const struct earlier_run *base = plan->base;
	const struct layout *layout = &plan->layout;
	double nodes = fingerprint_number(base->run.record, "nodes");
	/* The data may be divided among the ranks, or each may have all of it. */
	double growth =
		fmax(fmax(nodes / layout->nodes, layout->slots / ceil(base->ranks / nodes)), 1);
	double bytes = fingerprint_number(advice, "advice.memory_bytes") * growth *
		       (base->is_whole ? 1 : PILOT_MEMORY_FACTOR);

	if (!strcasecmp(fingerprint_text(plan->storage, "class") ?: "", "memory") &&
	    !fingerprint_get(base->run.record, "storage"))
		bytes += fingerprint_number(base->fingerprint, "io.read_bytes") +
			 fingerprint_number(base->fingerprint, "io.write_bytes");
	if (!(bytes > 0) || isnan(nodes))
		return;
	plan->memory_bytes = MIB * floor(fmin(bytes, plan->target->memory_bytes) / MIB);
	plan_explain(plan, "Memory", "%s on each node, from a peak of %s with a margin",
		     BYTES_TEXT(plan->memory_bytes),
		     BYTES_TEXT(fingerprint_number(advice, "seen.memory_bytes")));
}

static void learn_time(struct plan *plan, const json_t *advice)
{
	const struct earlier_run *base = plan->base;
	const struct layout *layout = &plan->layout;
	double shrinking =
		fmax(base->ranks * base->threads / ((double)layout->ranks * layout->threads), 1);
	double move = fingerprint_number(plan->prediction, "high_s") / base->wall_s;
	bool has_moved = strcmp(base->partition, plan->target->name) != 0;
	double time_s = fingerprint_number(advice, "advice.time_limit_s") * shrinking *
				(has_moved ? move : 1) +
			STAGING_FACTOR * fmax(base->run.elapsed_s - base->wall_s, 0);

	if (!(time_s > 0))
		return;
	plan->time_s = fmin(MINUTE_S * ceil(time_s / MINUTE_S),
			    document_seconds(plan->partition, "time_limit"));
	plan_explain(plan, "Time", "%s, from a run of %s with a margin", SECONDS_TEXT(plan->time_s),
		     SECONDS_TEXT(fingerprint_number(advice, "seen.wall_s")));
}

void choose_limits(struct plan *plan)
{
	double steps = json_array_size(fingerprint_get(plan->job->root, "steps"));

	/* Here nothing else would keep to a time, and nothing is gained by a close limit. */
	if (!plan->scheduler->write_directives) {
		plan->cutoff_s = fmin(plan->cutoff_s, plan->time_s);
		return;
	}
	if (plan->cutoff_s > 0)
		plan->time_s = fmin(fmin(plan->time_s, plan->cutoff_s * steps + TRIAL_EXTRA_S),
				    document_seconds(plan->partition, "time_limit"));
	if (!plan->base || document_flag(plan->base->run.record, "is_reduced"))
		return;

	AUTO_JSON json_t *advice = advice_from_repeats(plan);

	if (isnan(plan->memory_bytes))
		learn_memory(plan, advice);
	if (isnan(plan->time_s) && plan->base->is_whole)
		learn_time(plan, advice);
}
