/* The partition: by prediction where there is a run to predict from, and else the first that fits.
 */
#include <errno.h>
#include <string.h>

#include "base/units.h"
#include "deploy/choices/parts.h"
#include "plan/place.h"

typedef ARRAY(struct plan *) plan_list;

static const struct target *machine_named(const struct predictor *predictor, const char *name)
{
	array_each (machine, &predictor->targets)
		if (!strcmp(machine->name, name))
			return machine;
	return NULL;
}

/* The targets stay the site's. */
static void add_machines(struct predictor *predictor, const plan_list *drafts,
			 const struct site *site)
{
	array_each (draft, drafts)
		array_push(&predictor->targets, *(*draft)->target);
	predictor->offered = drafts->count;
	array_each (target, &site->targets)
		if (!machine_named(predictor, target->name))
			array_push(&predictor->targets, *target);
}

static void add_repeats(struct predictor *predictor, const struct plan *plan)
{
	array_each (past, &plan->history->runs) {
		if (!past->is_whole || !history_are_alike(past, plan->base))
			continue;
		predictor_add_observed(legacy_typed(past->fingerprint), predictor);

		struct planned_run *added =
			&predictor->observed.items[predictor->observed.count - 1];

		added->source = machine_named(predictor, past->partition);
		added->other_source = NULL;
	}
}

static struct goal goal_of(const json_t *job)
{
	struct goal goal = {.deadline_s = document_seconds(job, "deadline"),
			    .cost_limit = json_number_at(job, "budget")};

	goal_parse_weights(&goal, json_text_at(job, "objective") ?: "time");
	return goal;
}

/* Empty if the base was on a partition that the site no longer has. */
static struct target_ranking rank(const plan_list *drafts, struct goal goal)
{
	const struct plan *first = *drafts->items;
	/* Libraries choose their instructions at run time, and the catalogue has judged the rest.
	 */
	struct predictor predictor = {.is_rebuilt = true};
	struct target_ranking placement = {0};

	add_machines(&predictor, drafts, first->site);
	predictor.from = machine_named(&predictor, first->base->partition);
	predictor_add_run(legacy_typed(first->base->fingerprint), &predictor);
	add_repeats(&predictor, first);
	if (predictor.from && predictor_prepare(&predictor, &(struct error){0}))
		placement = place_one(&predictor, &goal);
	array_free(&predictor.targets);
	predictor_free(&predictor);
	return placement;
}

static struct plan *draft_for(const plan_list *drafts, const struct prediction *prediction)
{
	array_each (draft, drafts)
		if (!strcmp((*draft)->target->name, prediction->target))
			return *draft;
	return *drafts->items;
}

/* It holds for the base's layout, image and storage. */
static void take_prediction(struct plan *plan, const struct prediction *prediction)
{
	AUTO_JSON json_t *record = plan_record(plan);
	const struct earlier_run *base = plan->base;

	if (!base->is_whole)
		return;
	if (!history_holds_for(base, record)) {
		plan_explain(
			plan, "Prediction",
			"none, since the layout, image or storage is not that of %s, which took %s",
			base->name, SECONDS_TEXT(base->wall_s));
		return;
	}
	plan->prediction =
		json_pack("{s:o, s:o, s:o, s:o, s:o}", "wall_s", json_figure(prediction->wall_s),
			  "low_s", json_figure(prediction->low_s), "high_s",
			  json_figure(prediction->high_s), "observations",
			  json_count(prediction->observations), "from", json_text(base->name));
	plan_explain(plan, "Prediction", "%s, likely %s to %s, from %s",
		     SECONDS_TEXT(prediction->wall_s), SECONDS_TEXT(prediction->low_s),
		     SECONDS_TEXT(prediction->high_s), base->name);
}

static struct plan *place_by_prediction(const plan_list *drafts,
					const struct target_ranking *placement)
{
	const struct prediction *best = placement->ranking.items;
	struct plan *plan = draft_for(drafts, best);

	plan_explain(plan, "Partition", "%s, the best of %zu for %s, by %s", plan->target->name,
		     drafts->count, json_text_at(plan->job->root, "objective") ?: "time",
		     (*drafts->items)->base->name);
	take_prediction(plan, best);
	return plan;
}

static struct plan *place(const plan_list *drafts, struct error *error)
{
	struct plan *first = *drafts->items;
	struct goal goal = goal_of(first->job->root);
	bool has_limits = goal.deadline_s > 0 || goal.cost_limit >= 0,
	     can_judge = first->base && first->base->is_whole;

	if (has_limits && !can_judge)
		goal.deadline_s = goal.cost_limit = NAN;

	CLEANUP(target_ranking_free)
	struct target_ranking placement =
		first->base ? rank(drafts, goal) : (struct target_ranking){0};
	const struct prediction *refused = placement.ruled_out.items;
	struct plan *plan = first;

	if (first->base && placement.ranking.count) {
		plan = place_by_prediction(drafts, &placement);
	} else if (refused && has_limits && can_judge) {
		error_set(error, "no partition will do; not %s, since %s", refused->target,
			  refused->ruled_out);
		error->number = ERANGE;
		error_remedy(error, "Ease the deadline or the budget, or leave it out.");
		return NULL;
	} else {
		plan_explain(plan, "Partition", "%s, the first that fits, since %s",
			     plan->target->name,
			     refused	   ? "none could be ranked"
			     : first->base ? "the site has no target for where the job ran before"
					   : "there is no run to predict from");
		if (refused)
			plan_note(plan->warnings, "no partition could be ranked; not %s, since %s",
				  refused->target, refused->ruled_out);
	}
	if (has_limits && !can_judge && plan->purpose == PURPOSE_JOB)
		plan_note(plan->warnings, "the deadline and the budget cannot be checked before "
					  "the job has run once");
	return plan;
}

struct plan *choose_partition(struct plan *drafts, size_t count, struct error *error)
{
	plan_list fitting = {0};
	size_t fewest = SIZE_MAX;

	for (size_t i = 0; i < count; i++) {
		size_t lacks = json_array_size(drafts[i].lacks);

		if (lacks < fewest)
			fitting.count = 0;
		if (lacks <= fewest)
			array_push(&fitting, {&drafts[i]});
		fewest = lacks < fewest ? lacks : fewest;
	}

	struct plan *plan = fitting.count ? place(&fitting, error) : NULL;
	const char *stated = plan ? json_text_at(plan->job->root, "resources.partition") : NULL;

	if (stated)
		plan_explain(plan, "Partition", "%s, as stated", stated);
	else if (plan && !json_at(plan->partition, "name"))
		json_object_del(plan->reasons, "Partition");
	else if (plan && (fewest || fitting.count == 1))
		plan_explain(plan, "Partition", "%s, %s", plan->target->name,
			     fewest ? "since none fits better" : "the only one that fits");
	array_free(&fitting);
	return plan;
}
