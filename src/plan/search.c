#include "plan/search.h"

#include <math.h>

#include "base/hash.h"
#include "base/statistics.h"

#define CUTOFF_FACTOR 1.5
/*
 * A stopped trial counts as this much worse than its last value, and a failed one as this much
 * worse than the worst.
 */
#define STOPPED_FACTOR 1.2
/* Worse values are capped, since they would only distort the model. */
#define WORST_FACTOR 3
#define REPEATING_SHARE 0.25
#define MOST_REPEATS 4
/* In standard errors. */
#define CLOSE 1.5
#define SIGNIFICANT 2
#define CAUTION 0.5
#define LEAST_GAIN 0.02
/* The model's time grows with the cube of its measurements. */
#define MOST_MEASUREMENTS 150

typedef ARRAY(struct option_summary) summary_list;

struct option_summary search_summary(const struct option_search *search, size_t option)
{
	struct option_summary summary = {option, .is_feasible = true};

	array_each (trial, &search->trials) {
		if (trial->option != option)
			continue;
		summary.is_feasible &= trial->outcome == TRIAL_DONE;
		if (trial->outcome != TRIAL_DONE)
			continue;
		summary.runs++;
		summary.value += log(trial->value);
		summary.wall_s += log(trial->wall_s);
	}
	summary.value = summary.runs ? exp(summary.value / summary.runs) : NAN;
	summary.wall_s = summary.runs ? exp(summary.wall_s / summary.runs) : NAN;
	summary.is_feasible &= summary.runs && !(summary.wall_s > search->longest_s);
	return summary;
}

static size_t trials_of(const struct option_search *search, size_t option)
{
	size_t count = 0;

	array_each (trial, &search->trials)
		count += trial->option == option;
	return count;
}

static int compare_summaries(const void *a, const void *b)
{
	const struct option_summary *first = a, *second = b;

	if (first->is_feasible != second->is_feasible)
		return ORDER(second->is_feasible, first->is_feasible);
	if (first->is_feasible && ORDER(first->value, second->value))
		return ORDER(first->value, second->value);
	return ORDER(first->option, second->option);
}

/* Of each option that was tried, the best first. */
static summary_list summaries_of(const struct option_search *search)
{
	summary_list all = {0};

	array_each (trial, &search->trials) {
		bool is_new = true;

		array_each (summary, &all)
			is_new &= summary->option != trial->option;
		if (is_new)
			array_push(&all, search_summary(search, trial->option));
	}
	array_sort(&all, compare_summaries);
	return all;
}

/* One run is noisy, so options are compared by a model that pools similar options. */
struct search_model {
	const struct option_search *search;
	summary_list summaries;
	ARRAY(struct measurement) measured;
	struct surrogate *surrogate; /* NULL before the first measurement */
	struct option_summary best;
};

/* An option that is too slow may look cheap, so it counts as worse than all feasible ones. */
static void add_measurements(struct search_model *model)
{
	const struct option_search *search = model->search;
	const summary_list *all = &model->summaries;
	double best = all->count && all->items->is_feasible ? all->items->value : 1, worst = best;

	array_each (summary, all)
		worst = summary->is_feasible ? summary->value : worst;
	array_each (summary, all) {
		array_each (trial, &search->trials) {
			if (trial->option != summary->option ||
			    trial->option >= search->grid.count ||
			    model->measured.count == MOST_MEASUREMENTS)
				continue;

			bool has_lost = trial->outcome == TRIAL_STOPPED && !(search->longest_s > 0);
			double value =
				summary->is_feasible
					? trial->value
					: STOPPED_FACTOR *
						  (has_lost ? trial->value
							    : fmax(worst, CUTOFF_FACTOR * best));

			array_push(&model->measured,
				   {trial->option, log(fmin(value, WORST_FACTOR * best)),
				    summary->is_feasible ? 0 : log(STOPPED_FACTOR)});
		}
	}
}

/* The baseline may lie outside the grid. It is then estimated from its own runs alone. */
static struct estimate estimate_of(const struct search_model *model, struct option_summary summary)
{
	if (summary.option < model->search->grid.count)
		return surrogate_estimate(model->surrogate, summary.option);
	return (struct estimate){
		log(summary.value),
		(model->surrogate ? surrogate_noise(model->surrogate) : USUAL_NOISE) /
			sqrt(summary.runs)};
}

/* Between two close options, the one with less uncertainty wins. */
static struct search_model search_model_fit(const struct option_search *search)
{
	struct search_model model = {search, summaries_of(search),
				     .best = {NO_OPTION, .value = NAN, .wall_s = NAN}};
	double least = INFINITY;

	add_measurements(&model);
	if (model.measured.count)
		model.surrogate =
			surrogate_fit(&search->grid, model.measured.items, model.measured.count);
	array_each (summary, &model.summaries) {
		if (!summary->is_feasible)
			break;

		struct estimate estimate = estimate_of(&model, *summary);
		double bound = estimate.mean + CAUTION * estimate.deviation;

		model.best = bound < least ? *summary : model.best;
		least = fmin(least, bound);
	}
	return model;
}

static void search_model_free(struct search_model *model)
{
	surrogate_free(&model->surrogate);
	array_free(&model->measured);
	array_free(&model->summaries);
}

/* By how many standard errors the second is worse. */
static double lead(const struct search_model *model, struct option_summary first,
		   struct option_summary second)
{
	struct estimate a = estimate_of(model, first), b = estimate_of(model, second);

	return (b.mean - a.mean) / hypot(a.deviation, b.deviation);
}

struct option_summary search_best(const struct option_search *search)
{
	CLEANUP(search_model_free) struct search_model model = search_model_fit(search);

	return model.best;
}

bool search_beats_baseline(const struct option_search *search, struct option_summary best)
{
	CLEANUP(search_model_free) struct search_model model = search_model_fit(search);
	struct option_summary baseline = search_summary(search, search->baseline);

	return best.is_feasible &&
	       (!baseline.is_feasible || (best.value < baseline.value * (1 - LEAST_GAIN) &&
					  lead(&model, best, baseline) > SIGNIFICANT));
}

/* A repeat is never stopped early, or one slow run would rule its option out for good. */
double search_cutoff(const struct option_search *search, size_t option)
{
	return option == search->baseline || trials_of(search, option)
		       ? NAN
		       : CUTOFF_FACTOR * search_best(search).value;
}

/* The one whose next run is most likely to change the result. */
static size_t next_repeat(const struct search_model *model)
{
	struct option_summary leader = model->best, challenger = {.option = NO_OPTION};
	double closest = 1;

	array_each (summary, &model->summaries) {
		if (!summary->is_feasible || summary->option == leader.option ||
		    summary->runs >= MOST_REPEATS)
			continue;

		double distance =
			lead(model, leader, *summary) /
			(summary->option == model->search->baseline ? SIGNIFICANT : CLOSE);

		challenger = distance < closest ? *summary : challenger;
		closest = fmin(closest, distance);
	}
	/* The leader was picked for its one good run, which may have been luck. */
	if (leader.runs == 1 || (challenger.is_feasible && leader.runs < challenger.runs))
		return leader.option;
	return challenger.option;
}

static double expected_improvement(struct estimate estimate, double least)
{
	double deviation = fmax(estimate.deviation, 1e-9),
	       lead = (least - estimate.mean) / deviation;

	return deviation * (lead * normal_probability_below(lead) + normal_density(lead));
}

static size_t next_untried(const struct search_model *model)
{
	const struct option_search *search = model->search;
	double least = model->best.is_feasible ? estimate_of(model, model->best).mean
					       : log(CUTOFF_FACTOR),
	       greatest = -1;
	size_t chosen = NO_OPTION;

	for (size_t option = 0; option < search->grid.count; option++) {
		/* Random jitter breaks ties, so that the order of the lists does not. */
		double jitter =
			(hash_number(search->seed + search->trials.count, option) >> 11) * 0x1p-53;
		double gain =
			(model->surrogate
				 ? expected_improvement(
					   surrogate_estimate(model->surrogate, option), least)
				 : 1) *
			(1 + 0.05 * jitter);

		if (gain > greatest && !trials_of(search, option)) {
			greatest = gain;
			chosen = option;
		}
	}
	return chosen;
}

size_t search_next(const struct option_search *search, size_t trials_left)
{
	if (!trials_left)
		return NO_OPTION;
	if (search->baseline != NO_OPTION && !trials_of(search, search->baseline))
		return search->baseline;
	if (search->proposed != NO_OPTION && !trials_of(search, search->proposed))
		return search->proposed;

	CLEANUP(search_model_free) struct search_model model = search_model_fit(search);
	size_t repeat = next_repeat(&model);

	if (repeat != NO_OPTION &&
	    trials_left <= REPEATING_SHARE * (search->trials.count + trials_left))
		return repeat;

	size_t untried = next_untried(&model);

	return untried != NO_OPTION ? untried : repeat;
}
