#include "deploy/planner/limits.h"

#include <string.h>

#include "base/units.h"
#include "plan/advice.h"

#define MINUTE_S 60
#define MOST_GPUS 10000
/* The margin over a pilot's peak, since a pilot sees only the beginning of the job. */
#define PILOT_MEMORY_FACTOR 2
#define FACTOR_AFTER_EXHAUSTION 2
#define STAGING_FACTOR 2
/* For the start-up, staging and clean-up of a pilot or a trial. */
#define TRIAL_EXTRA_S 300

struct plan_limits requested_limits(const struct plan_candidate *on, struct plan_notes *notes)
{
	const struct job_resources *resources = &on->job->resources;
	const struct target *target = on->target;
	struct plan_limits limits = {fmin(ceil(either(resources->gpus, 0)), MOST_GPUS),
				     resources->memory, resources->time, on->request->cutoff_s};
	bool are_gpus_known = target->gpus.items || target->cores > 0;

	if (are_gpus_known && plan_note_excess(notes, limits.gpus, target->gpus.count))
		text_list_printf(&notes->unmet,
				 "the job asks for %d GPU%s on a node, and %s has %zu", limits.gpus,
				 PLURAL(limits.gpus), target->name, target->gpus.count);
	if (plan_note_excess(notes, limits.memory_bytes, target->memory.bytes))
		text_list_printf(&notes->unmet, "the job asks for %s on a node, and %s has %s",
				 BYTES_TEXT(limits.memory_bytes), target->name,
				 BYTES_TEXT(target->memory.bytes));
	if (plan_note_excess(notes, limits.time_s, on->partition->time_limit))
		text_list_printf(&notes->unmet, "the job asks for %s, and %s allows %s",
				 SECONDS_TEXT(limits.time_s), target->name,
				 SECONDS_TEXT(on->partition->time_limit));
	return limits;
}

static struct demand demand_of_run(const struct earlier_run *past)
{
	const struct run_record *record = &past->run.record;

	return demand_of(past->fingerprint,
			 (double[RESOURCE_COUNT]){NAN, record->memory_bytes, record->time_limit_s});
}

static struct size_advice advice_from_repeats(const struct plan *plan)
{
	ARRAY(struct demand) demands = {0};

	array_each (past, &plan->request.history->runs) {
		bool is_cut = past->run.record.cutoff_s > 0 && !past->is_complete;

		if (past != plan->baseline &&
		    (is_cut ||
		     (plan->baseline->is_complete &&
		      strcmp(past->partition, plan->baseline->partition) != 0) ||
		     !history_are_alike(past, plan->baseline)))
			continue;

		struct demand *demand = array_push(&demands, demand_of_run(past));

		/* Skip a run that was stopped on purpose: its limit says nothing of its needs. */
		if (past->run.has_moved || !past->run.has_ended || is_cut)
			demand->of[RESOURCE_MEMORY].requested = NAN;
	}

	struct size_advice advice = advice_for(demands.items, demands.count);

	array_free(&demands);
	return advice;
}

/* Rounds down to whole MiB, and to what a node has. */
static double fit_memory(const struct plan *plan, double bytes)
{
	return MIB * floor(fmin(bytes, plan->partition->machine->memory.bytes) / MIB);
}

/* How much more memory a node may need in this layout than in the baseline's. */
static double memory_growth(const struct plan_layout *layout, const struct earlier_run *baseline)
{
	double nodes = baseline->run.record.nodes;
	/* The data may be divided among the ranks, or each rank may hold all of it. */
	double by_ranks =
		fmax(nodes / layout->nodes, layout->tasks_per_node / ceil(baseline->ranks / nodes));
	/* So may each thread, or each worker that a program starts per CPU. */
	double by_cpus = layout_node_cpus(layout) / (baseline->run.record.cpus / nodes);

	return fmax(fmax(by_ranks, 1), by_cpus);
}

static double learn_memory(const struct plan *plan, const struct size_advice *advice,
			   struct plan_notes *notes)
{
	const struct earlier_run *baseline = plan->baseline;
	double bytes = advice->advice.memory_bytes * memory_growth(&plan->layout, baseline) *
		       (baseline->is_complete ? 1 : PILOT_MEMORY_FACTOR);
	double had_bytes = demand_of_run(baseline).of[RESOURCE_MEMORY].requested;
	/* A later phase may need any amount, so only a job that can be rerun is given less. */
	bool may_shrink = baseline->is_complete || plan->request.stage.may_retry;

	if (plan->storage && !strcasecmp(plan->storage->class, "memory") &&
	    !baseline->run.record.storage)
		bytes += baseline->fingerprint->io.read_bytes +
			 baseline->fingerprint->io.write_bytes;
	if (!(bytes > 0) || isnan(baseline->run.record.nodes))
		return NAN;
	if (!may_shrink && !(had_bytes > 0)) {
		plan_set_reason(notes, Memory,
				"the scheduler's default, since %s did not run to the end",
				baseline->name);
		return NAN;
	}
	if (!may_shrink && had_bytes >= bytes) {
		plan_set_reason(notes, Memory,
				"%s per node, as for %s, since it did not run to the end",
				BYTES_TEXT(fit_memory(plan, had_bytes)), baseline->name);
		return fit_memory(plan, had_bytes);
	}
	plan_set_reason(notes, Memory, "%s per node, from a peak of %s plus a margin",
			BYTES_TEXT(fit_memory(plan, bytes)), BYTES_TEXT(advice->seen.memory_bytes));
	return fit_memory(plan, bytes);
}

static double learn_time(const struct plan *plan, const struct size_advice *advice,
			 struct plan_notes *notes)
{
	const struct earlier_run *baseline = plan->baseline;
	double for_fewer_cpus =
		fmax(baseline->ranks * fmin(baseline->threads, baseline->usable_threads) /
			     ((double)plan->layout.ranks * plan->layout.threads),
		     1);
	double for_partition = strcmp(baseline->partition, plan->partition->machine->name)
				       ? plan->prediction.high_s / baseline->wall_s
				       : 1;
	double time_s = advice->advice.time_limit_s * for_fewer_cpus * for_partition +
			STAGING_FACTOR * fmax(baseline->run.elapsed_s - baseline->wall_s, 0);

	if (!(time_s > 0))
		return NAN;
	time_s = fmin(MINUTE_S * ceil(time_s / MINUTE_S), plan->partition->time_limit);
	plan_set_reason(notes, Time, "%s, from a run of %s plus a margin", SECONDS_TEXT(time_s),
			SECONDS_TEXT(advice->seen.wall_s));
	return time_s;
}

static void learn_limits(const struct plan *plan, struct plan_limits *limits,
			 struct plan_notes *notes)
{
	const struct earlier_run *baseline = plan->baseline;
	bool is_reduced = baseline->run.record.is_reduced.is_true;

	/* A first stage that is still running sizes the second, even if that has another image. */
	if (is_reduced || (baseline->run.has_ended && !plan_has_same_image_name(plan, baseline))) {
		plan_set_reason(notes, Limits, "none from %s, which %s", baseline->name,
				is_reduced ? "solved a smaller problem" : "had another image");
		return;
	}

	CLEANUP(size_advice_free) struct size_advice advice = advice_from_repeats(plan);

	if (isnan(limits->memory_bytes))
		limits->memory_bytes = learn_memory(plan, &advice, notes);
	if (isnan(limits->time_s) && baseline->is_complete)
		limits->time_s = learn_time(plan, &advice, notes);
}

/*
 * The newest limit of that kind that ended a run, in any layout, and would end this one too. If the
 * user has since removed a limit from the job file, the scheduler's default may be enough.
 */
static const struct exceeded_limit *find_exceeded(const struct history *history, bool is_memory,
						  double planned)
{
	array_each (limit, &history->exceeded)
		if (limit->is_memory == is_memory &&
		    (isnan(planned) ? !limit->was_requested : !(planned > limit->amount)))
			return limit;
	return NULL;
}

/* If the old limit is not known, the job gets a whole node's memory, and the next run less. */
static double raise_memory(const struct plan *plan, double planned, struct plan_notes *notes)
{
	const struct exceeded_limit *old = find_exceeded(plan->request.history, true, planned);

	if (!old)
		return planned;

	double bytes =
		fmin(FACTOR_AFTER_EXHAUSTION * old->amount, plan->partition->machine->memory.bytes);

	if (!(bytes > either(old->amount, 0)))
		text_list_printf(
			&notes->warnings,
			"%s ran out of memory, and no node is known to have more; set the job's "
			"`memory`, or use more nodes",
			old->run_name);
	if (!(bytes > 0))
		return planned;
	plan_set_reason(notes, Memory, "%s per node, since %s ran out of %s",
			BYTES_TEXT(fit_memory(plan, bytes)), old->run_name,
			old->amount > 0 ? BYTES_TEXT(old->amount) : "the scheduler's default");
	return fit_memory(plan, bytes);
}

static double raise_time(const struct plan *plan, double planned, struct plan_notes *notes)
{
	const struct exceeded_limit *old = find_exceeded(plan->request.history, false, planned);

	if (!old)
		return planned;

	double time_s = fmin(FACTOR_AFTER_EXHAUSTION * old->amount, plan->partition->time_limit);

	if (!(time_s > either(old->amount, 0)))
		text_list_printf(
			&notes->warnings,
			"%s ran out of time, and no longer limit is known to be allowed; set the "
			"job's `time`, or use more ranks",
			old->run_name);
	if (!(time_s > 0))
		return planned;
	plan_set_reason(notes, Time, "%s, since %s ran out of %s", SECONDS_TEXT(time_s),
			old->run_name,
			old->amount > 0 ? SECONDS_TEXT(old->amount) : "the scheduler's default");
	return time_s;
}

struct plan_limits choose_limits(const struct plan *plan, struct plan_notes *notes)
{
	struct plan_limits limits = plan->limits;
	double steps = plan->request.job->steps.count;

	/* Without a queue only the script enforces a time limit, and a tight one gains nothing. */
	if (!has_queue(plan->scheduler)) {
		limits.cutoff_s = fmin(limits.cutoff_s, limits.time_s);
		return limits;
	}
	if (limits.cutoff_s > 0)
		limits.time_s = fmin(fmin(limits.time_s, limits.cutoff_s * steps + TRIAL_EXTRA_S),
				     plan->partition->time_limit);

	bool may_set_memory = isnan(limits.memory_bytes), may_set_time = isnan(limits.time_s);

	if (plan->baseline && (may_set_memory || may_set_time))
		learn_limits(plan, &limits, notes);
	if (may_set_memory)
		limits.memory_bytes = raise_memory(plan, limits.memory_bytes, notes);
	if (may_set_time)
		limits.time_s = raise_time(plan, limits.time_s, notes);
	return limits;
}
