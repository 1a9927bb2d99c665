#include "base/units.h"
#include "plan/place.h"

struct choice {
	json_t *prediction;
	double values[MEASURE_COUNT], score;
	size_t number;
};

/* A limit must hold at the top of the interval, or half of the jobs near it would miss it. */
static char *beyond_goal(const struct choice *choice, const struct goal *goal)
{
	double high_s = json_number_at(choice->prediction, "high_s");
	double high_cost = choice->values[MEASURE_COST] * high_s / choice->values[MEASURE_TIME];

	if (high_s > goal->deadline_s)
		return alloc_printf("it may take %s, and the deadline is %s", SECONDS_TEXT(high_s),
				    SECONDS_TEXT(goal->deadline_s));
	if (high_cost > goal->budget)
		return alloc_printf("it may cost %.3g, and the budget is %g", high_cost,
				    goal->budget);
	if (json_is_true(json_at(choice->prediction, "is_lower_bound")) &&
	    !(isnan(goal->deadline_s) && isnan(goal->budget)))
		return alloc_string("the run did not finish, so nothing shows that the job keeps a "
				    "deadline or a budget");
	return alloc_string(goal_lacks(goal, choice->values));
}

static int compare_choices(const void *a, const void *b)
{
	const struct choice *first = a, *second = b;

	return ORDER(first->score, second->score)
		       ?: ORDER(first->values[MEASURE_TIME], second->values[MEASURE_TIME])
		       ?: ORDER(first->number, second->number);
}

json_t *place_one(const struct outlook *outlook, const struct goal *goal)
{
	const struct planned_run *run = outlook->runs.items;
	json_t *ranking = json_array(), *ruled_out = json_array();
	double best[MEASURE_COUNT] = {NAN, NAN, NAN};
	ARRAY(struct choice) choices = {0};

	for (size_t i = 0; i < outlook->offered; i++) {
		const struct target *target = &outlook->machines.items[i];
		struct error flaw;

		if (!outlook_can_judge(outlook, run, target, &flaw)) {
			json_array_append_new(ruled_out,
					      json_pack("{s:o, s:o}", "target",
							json_text(target->name), "ruled_out",
							json_text(flaw.cause)));
			continue;
		}

		json_t *prediction = outlook_describe(outlook, run, target);
		double wall_s = json_number_at(prediction, "wall_s");
		struct choice choice = {
			prediction,
			{wall_s, run_energy_j(run, target, wall_s), run_cost(run, target, wall_s)},
			0,
			i};
		AUTO_FREE char *reason = beyond_goal(&choice, goal);

		if (!json_at(prediction, "ruled_out"))
			json_object_set_new(prediction, "ruled_out", json_text(reason));
		if (json_at(prediction, "ruled_out")) {
			json_array_append_new(ruled_out, prediction);
			continue;
		}
		goal_keep_best(best, choice.values);
		array_push(&choices, choice);
	}
	array_each (choice, &choices)
		choice->score = goal_score(goal, choice->values, best);
	array_sort(&choices, compare_choices);
	array_each (choice, &choices) {
		json_object_set_new(choice->prediction, "score", json_figure(choice->score));
		json_array_append_new(ranking, choice->prediction);
	}
	array_free(&choices);
	return json_pack("{s:o, s:o}", "ranking", ranking, "ruled_out", ruled_out);
}
