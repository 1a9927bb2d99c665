#include "plan/place.h"

#include "base/units.h"

struct ranked_target {
	struct prediction prediction;
	double values[MEASURE_COUNT], score;
	size_t number;
};

/* A limit must hold at the top of the interval, or half of the jobs near it would miss it. */
static char *why_goal_is_missed(const struct ranked_target *candidate, const struct target *target,
				const struct goal *goal)
{
	double high_s = candidate->prediction.high_s;
	double high_cost =
		candidate->values[MEASURE_COST] * high_s / candidate->values[MEASURE_TIME];

	if (high_s > goal->deadline_s)
		return alloc_printf("it may take %s, and the deadline is %s", SECONDS_TEXT(high_s),
				    SECONDS_TEXT(goal->deadline_s));
	if (high_cost > goal->cost_limit)
		return alloc_printf("it may cost %.3g, and the budget is %g", high_cost,
				    goal->cost_limit);
	if (candidate->prediction.is_lower_bound.is_true &&
	    !(isnan(goal->deadline_s) && isnan(goal->cost_limit)))
		return alloc_string("the run did not finish, so the job cannot be checked against "
				    "a deadline or a budget");
	return alloc_string(goal_lacks(goal, target));
}

static int compare_candidates(const void *a, const void *b)
{
	const struct ranked_target *first = a, *second = b;

	return ORDER(first->score, second->score)
		       ?: ORDER(first->values[MEASURE_TIME], second->values[MEASURE_TIME])
		       ?: ORDER(first->number, second->number);
}

struct target_ranking place_one(const struct predictor *predictor, const struct goal *goal)
{
	const struct planned_run *run = predictor->runs.items;
	double best[MEASURE_COUNT] = {NAN, NAN, NAN};
	ARRAY(struct ranked_target) candidates = {0};
	struct target_ranking out = {0};

	for (size_t i = 0; i < predictor->offered; i++) {
		const struct target *target = &predictor->targets.items[i];
		struct error problem;

		if (!predictor_check_target(predictor, run, target, &problem)) {
			struct prediction *refusal = schema_append(prediction, &out.ruled_out);

			refusal->target = alloc_string(target->name);
			refusal->ruled_out = alloc_string(problem.cause);
			continue;
		}

		struct prediction prediction = predict_run(predictor, run, target);
		double wall_s = prediction.wall_s;
		struct ranked_target candidate = {
			prediction,
			{wall_s, run_energy_j(run, target, wall_s), run_cost(run, target, wall_s)},
			.number = i};

		prediction.ruled_out =
			prediction.ruled_out ?: why_goal_is_missed(&candidate, target, goal);
		if (prediction.ruled_out) {
			array_push(&out.ruled_out, prediction);
			continue;
		}
		goal_keep_best(best, candidate.values);
		array_push(&candidates, candidate);
	}
	array_each (candidate, &candidates)
		candidate->score = goal_score(goal, candidate->values, best);
	array_sort(&candidates, compare_candidates);
	array_each (candidate, &candidates)
		array_push(&out.ranking, candidate->prediction)->score =
			figure_rounded(candidate->score);
	array_free(&candidates);
	return out;
}
