#include "plan/search.h"

#include <math.h>

#include "base/hash.h"
#include "base/statistics.h"

#define LOSING_FACTOR 1.5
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

typedef ARRAY(struct standing) standing_list;

struct standing search_standing(const struct search *search, size_t option)
{
	struct standing standing = {option, .is_fit = true};

	array_each (trial, &search->trials) {
		if (trial->option != option)
			continue;
		standing.is_fit &= trial->outcome == TRIAL_DONE;
		if (trial->outcome != TRIAL_DONE)
			continue;
		standing.runs++;
		standing.value += log(trial->value);
		standing.wall_s += log(trial->wall_s);
	}
	standing.value = standing.runs ? exp(standing.value / standing.runs) : NAN;
	standing.wall_s = standing.runs ? exp(standing.wall_s / standing.runs) : NAN;
	standing.is_fit &= standing.runs && !(standing.wall_s > search->longest_s);
	return standing;
}

static size_t trials_of(const struct search *search, size_t option)
{
	size_t count = 0;

	array_each (trial, &search->trials)
		count += trial->option == option;
	return count;
}

static int compare_standings(const void *a, const void *b)
{
	const struct standing *first = a, *second = b;

	return ORDER(second->is_fit, first->is_fit) ?: (first->is_fit ? ORDER(first->value, second->value) : 0) ?: ORDER(first->option, second->option);
}

/* Of each option that was tried, the best first. */
static standing_list standings_of(const struct search *search)
{
	standing_list all = {0};

	array_each (trial, &search->trials) {
		bool is_new = true;

		array_each (standing, &all)
			is_new &= standing->option != trial->option;
		if (is_new)
			array_push(&all, search_standing(search, trial->option));
	}
	array_sort(&all, compare_standings);
	return all;
}

/* One run is noisy, so options are compared by a model that pools similar options. */
struct search_model {
	const struct search *search;
	standing_list standings;
	ARRAY(struct measurement) measured;
	struct surrogate *surrogate; /* NULL before the first measurement */
	struct standing best;
};

/* An option that is too slow may look cheap, so it counts as worse than all feasible ones. */
static void add_measurements(struct search_model *model)
{
	const struct search *search = model->search;
	const standing_list *all = &model->standings;
	double best = all->count && all->items->is_fit ? all->items->value : 1, worst = best;

	array_each (standing, all)
		worst = standing->is_fit ? standing->value : worst;
	array_each (standing, all) {
		array_each (trial, &search->trials) {
			if (trial->option != standing->option ||
			    trial->option >= search->grid.count ||
			    model->measured.count == MOST_MEASUREMENTS)
				continue;

			bool has_lost = trial->outcome == TRIAL_STOPPED && !(search->longest_s > 0);
			double value =
				standing->is_fit
					? trial->value
					: STOPPED_FACTOR *
						  (has_lost ? trial->value
							    : fmax(worst, LOSING_FACTOR * best));

			array_push(&model->measured,
				   {trial->option, log(fmin(value, WORST_FACTOR * best)),
				    standing->is_fit ? 0 : log(STOPPED_FACTOR)});
		}
	}
}

/* The baseline may lie outside the grid. It is then estimated from its own runs alone. */
static struct estimate estimate_of(const struct search_model *model, struct standing standing)
{
	if (standing.option < model->search->grid.count)
		return surrogate_estimate(model->surrogate, standing.option);
	return (struct estimate){
		log(standing.value),
		(model->surrogate ? surrogate_noise(model->surrogate) : USUAL_NOISE) /
			sqrt(standing.runs)};
}

/* Between two close options, the one with less uncertainty wins. */
static struct search_model search_model_fit(const struct search *search)
{
	struct search_model model = {search, standings_of(search),
				     .best = {NO_OPTION, .value = NAN, .wall_s = NAN}};
	double least = INFINITY;

	add_measurements(&model);
	if (model.measured.count)
		model.surrogate =
			surrogate_fit(&search->grid, model.measured.items, model.measured.count);
	array_each (standing, &model.standings) {
		if (!standing->is_fit)
			break;

		struct estimate estimate = estimate_of(&model, *standing);
		double bound = estimate.mean + CAUTION * estimate.deviation;

		model.best = bound < least ? *standing : model.best;
		least = fmin(least, bound);
	}
	return model;
}

static void search_model_free(struct search_model *model)
{
	surrogate_free(&model->surrogate);
	array_free(&model->measured);
	array_free(&model->standings);
}

/* By how many standard errors the second is worse. */
static double lead(const struct search_model *model, struct standing first, struct standing second)
{
	struct estimate a = estimate_of(model, first), b = estimate_of(model, second);

	return (b.mean - a.mean) / hypot(a.deviation, b.deviation);
}

struct standing search_best(const struct search *search)
{
	CLEANUP(search_model_free) struct search_model model = search_model_fit(search);

	return model.best;
}

bool search_beats_usual(const struct search *search, struct standing best)
{
	CLEANUP(search_model_free) struct search_model model = search_model_fit(search);
	struct standing usual = search_standing(search, search->usual);

	return best.is_fit && (!usual.is_fit || (best.value < usual.value * (1 - LEAST_GAIN) &&
						 lead(&model, best, usual) > SIGNIFICANT));
}

/* A repeat is never stopped early, or one slow run would rule its option out for good. */
double search_losing_value(const struct search *search, size_t option)
{
	return option == search->usual || trials_of(search, option)
		       ? NAN
		       : LOSING_FACTOR * search_best(search).value;
}

/* The one whose next run is most likely to change the result. */
static size_t next_repeat(const struct search_model *model)
{
	struct standing leader = model->best, challenger = {.option = NO_OPTION};
	double closest = 1;

	array_each (standing, &model->standings) {
		if (!standing->is_fit || standing->option == leader.option ||
		    standing->runs >= MOST_REPEATS)
			continue;

		double distance = lead(model, leader, *standing) /
				  (standing->option == model->search->usual ? SIGNIFICANT : CLOSE);

		challenger = distance < closest ? *standing : challenger;
		closest = fmin(closest, distance);
	}
	/* The leader was picked for its one good run, which may have been luck. */
	if (leader.runs == 1 || (challenger.is_fit && leader.runs < challenger.runs))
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
	const struct search *search = model->search;
	double least = model->best.is_fit ? estimate_of(model, model->best).mean
					  : log(LOSING_FACTOR),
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

size_t search_next(const struct search *search, size_t runs_left)
{
	if (!runs_left)
		return NO_OPTION;
	if (search->usual != NO_OPTION && !trials_of(search, search->usual))
		return search->usual;
	if (search->proposed != NO_OPTION && !trials_of(search, search->proposed))
		return search->proposed;

	CLEANUP(search_model_free) struct search_model model = search_model_fit(search);
	size_t repeat = next_repeat(&model);

	if (repeat != NO_OPTION &&
	    runs_left <= REPEATING_SHARE * (search->trials.count + runs_left))
		return repeat;

	size_t untried = next_untried(&model);

	return untried != NO_OPTION ? untried : repeat;
}
