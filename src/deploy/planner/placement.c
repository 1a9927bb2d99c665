#include "deploy/planner/placement.h"

#include <errno.h>
#include <string.h>

#include "base/units.h"
#include "plan/place.h"

typedef ARRAY(struct plan *) draft_list;

static const struct target *target_named(const struct predictor *predictor, const char *name)
{
	array_each (target, &predictor->targets)
		if (!strcmp(target->name, name))
			return target;
	return NULL;
}

/* The predictor only borrows the targets. */
static void add_targets(struct predictor *predictor, const draft_list *drafts,
			const struct site *site)
{
	array_each (draft, drafts)
		array_push(&predictor->targets, *(*draft)->partition->machine);
	predictor->offered = drafts->count;
	array_each (target, &site->machines)
		if (!target_named(predictor, target->name))
			array_push(&predictor->targets, *target);
}

static void add_repeats(struct predictor *predictor, const struct plan *plan)
{
	array_each (past, &plan->request.history->runs) {
		if (!past->is_complete || !history_are_alike(past, plan->baseline))
			continue;
		predictor_add_observed(past->fingerprint, predictor);

		struct planned_run *added =
			&predictor->observed.items[predictor->observed.count - 1];

		added->source = target_named(predictor, past->partition);
		added->other_source = NULL;
	}
}

/* Empty without a baseline, or if the site no longer has the partition that it ran on. */
static struct target_ranking rank(const draft_list *drafts, const struct goal *goal)
{
	const struct plan *first = *drafts->items;
	/* Libraries choose their instructions at run time, and the image was chosen to fit. */
	struct predictor predictor = {.is_rebuilt = true};
	struct target_ranking ranking = {0};

	if (!first->baseline)
		return ranking;
	add_targets(&predictor, drafts, first->request.site);
	predictor.from = target_named(&predictor, first->baseline->partition);
	predictor_add_run(first->baseline->fingerprint, &predictor);
	add_repeats(&predictor, first);
	if (predictor.from && predictor_prepare(&predictor, &(struct error){0}))
		ranking = place_one(&predictor, goal);
	array_free(&predictor.targets);
	predictor_free(&predictor);
	return ranking;
}

/* A prediction holds only for the baseline's layout, image and storage. */
static void take_prediction(struct plan *plan, const struct prediction *predicted)
{
	CLEANUP(run_record_clear) struct run_record record = plan_record(plan, NULL);
	const struct earlier_run *baseline = plan->baseline;

	if (!baseline->is_complete)
		return;
	if (!history_holds_for(baseline, &record)) {
		plan_set_reason(&plan->notes, Prediction,
				"none, since %s differs from %s, which took %s",
				record.advice.count || baseline->run.record.advice.count
					? "the layout, image, storage or advice"
					: "the layout, image or storage",
				baseline->name, SECONDS_TEXT(baseline->wall_s));
		return;
	}
	plan->prediction =
		(struct run_prediction){predicted->wall_s, predicted->low_s, predicted->high_s,
					predicted->observations, alloc_string(baseline->name)};
	plan_set_reason(&plan->notes, Prediction, "%s, likely %s to %s, from %s",
			SECONDS_TEXT(predicted->wall_s), SECONDS_TEXT(predicted->low_s),
			SECONDS_TEXT(predicted->high_s), baseline->name);
}

static struct plan *take_best(const draft_list *drafts, const struct prediction *best)
{
	struct plan *plan = *drafts->items;

	array_each (draft, drafts)
		if (!strcmp((*draft)->partition->machine->name, best->target))
			plan = *draft;
	plan_set_reason(&plan->notes, Partition, "%s, the best of %zu for %s, predicted from %s",
			plan->partition->machine->name, drafts->count,
			plan->request.job->objective ?: "time", plan->baseline->name);
	take_prediction(plan, best);
	return plan;
}

static char *why_unranked(const struct plan *plan)
{
	const struct earlier_run *baseline = plan->baseline;

	if (!baseline)
		return alloc_string("there is no run to predict from");
	if (site_partition_named(plan->request.site, baseline->partition))
		return alloc_printf("whorl cannot predict from %s; check each partition's `target`",
				    baseline->name);
	return alloc_printf("%s ran on '%s', which is not a partition of this site; whorl can rank "
			    "them once the job has run on one",
			    baseline->name, baseline->partition);
}

static struct plan *take_first(struct plan *first, const struct prediction *refused)
{
	AUTO_FREE char *cause = why_unranked(first);

	plan_set_reason(&first->notes, Partition, "%s, the first that fits, since %s",
			first->partition->machine->name, refused ? "none could be ranked" : cause);
	if (refused)
		text_list_printf(&first->notes.warnings,
				 "no partition could be ranked; %s is ruled out, since %s",
				 refused->target, refused->ruled_out);
	return first;
}

static struct plan *place(const draft_list *drafts, struct error *error)
{
	struct plan *first = *drafts->items;
	const struct job_file *job = first->request.job;
	bool has_limits = job->deadline > 0 || job->budget >= 0,
	     can_check = first->baseline && first->baseline->is_complete;
	struct goal goal = {.deadline_s = can_check ? job->deadline : NAN,
			    .cost_limit = can_check ? job->budget : NAN};

	goal_parse_weights(&goal, job->objective ?: "time");

	CLEANUP(target_ranking_free) struct target_ranking ranked = rank(drafts, &goal);
	const struct prediction *refused = ranked.ruled_out.count ? ranked.ruled_out.items : NULL;

	if (!ranked.ranking.count && refused && has_limits && can_check) {
		error_set(error, "no partition meets the job's limits; %s is ruled out, since %s",
			  refused->target, refused->ruled_out);
		error->number = ERANGE;
		error_remedy(error, "Raise or remove the job's `deadline` or `budget`.");
		return NULL;
	}

	struct plan *plan = ranked.ranking.count ? take_best(drafts, ranked.ranking.items)
						 : take_first(first, refused);

	if (has_limits && !can_check && plan->request.purpose == PURPOSE_JOB)
		text_list_add(
			&plan->notes.warnings,
			"`deadline` and `budget` cannot be checked until the job has run once");
	return plan;
}

/* Negative if the first comes closer to what the job requests. */
static int compare_fit(const struct plan_notes *a, const struct plan_notes *b)
{
	return ORDER(a->unmet.count, b->unmet.count) ?: ORDER(a->shortfall, b->shortfall);
}

struct plan *choose_partition(struct plan drafts[], size_t count, struct error *error)
{
	draft_list fitting = {0};

	for (size_t i = 0; i < count; i++) {
		int order = i ? compare_fit(&drafts[i].notes, &(*fitting.items)->notes) : 0;

		if (order < 0)
			fitting.count = 0;
		if (order <= 0)
			array_push(&fitting, {&drafts[i]});
	}

	struct plan *plan = fitting.count ? place(&fitting, error) : NULL;
	bool had_choice = fitting.count > 1;

	array_free(&fitting);
	if (!plan)
		return NULL;

	const char *requested = plan->request.job->resources.partition;

	if (requested)
		plan_set_reason(&plan->notes, Partition, "%s, as requested", requested);
	else if (!plan->partition->name)
		free(TAKE(plan->notes.reasons.Partition));
	else if (plan->notes.unmet.count)
		plan_set_reason(&plan->notes, Partition, "%s, the closest, since no partition fits",
				plan->partition->name);
	else if (!had_choice)
		plan_set_reason(&plan->notes, Partition, "%s, the only one that fits",
				plan->partition->name);
	if (plan->notes.unmet.count && count > 1)
		text_list_printf(&plan->notes.warnings,
				 "no partition fits the job; %s comes closest",
				 plan->partition->name);
	return plan;
}
