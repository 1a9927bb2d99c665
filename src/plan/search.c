#include "plan/search.h"

#include <math.h>

#include "base/hash.h"
#include "base/statistics.h"

#define LOSING_FACTOR 1.5
/* How much worse than its last value a stopped trial is taken to be, and a failed one than the
 * worst. */
#define STOPPED_FACTOR 1.2
/* Beyond this, how bad a trial is would only bend the model. */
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

/* One run is too noisy to judge by, so each option is judged with what its neighbours showed. */
struct belief {
	const struct search *search;
	standing_list standings;
	ARRAY(struct measurement) measured;
	struct surrogate *model; /* NULL before the first measurement */
	struct standing best;
};

/* An option that is too slow for the goal may look cheap, so it counts as worse than all that are
 * fit. */
static void measure(struct belief *belief)
{
	const struct search *search = belief->search;
	const standing_list *all = &belief->standings;
	double best = all->count && all->items->is_fit ? all->items->value : 1, worst = best;

	array_each (standing, all)
		worst = standing->is_fit ? standing->value : worst;
	array_each (standing, all) {
		array_each (trial, &search->trials) {
			if (trial->option != standing->option ||
			    trial->option >= search->grid.count ||
			    belief->measured.count == MOST_MEASUREMENTS)
				continue;

			bool has_lost = trial->outcome == TRIAL_STOPPED && !(search->longest_s > 0);
			double value =
				standing->is_fit
					? trial->value
					: STOPPED_FACTOR *
						  (has_lost ? trial->value
							    : fmax(worst, LOSING_FACTOR * best));

			array_push(&belief->measured,
				   {trial->option, log(fmin(value, WORST_FACTOR * best)),
				    standing->is_fit ? 0 : log(STOPPED_FACTOR)});
		}
	}
}

/* The job as it is may lie outside the grid, and then has only its own runs. */
static struct estimate estimate_of(const struct belief *belief, struct standing standing)
{
	if (standing.option < belief->search->grid.count)
		return surrogate_estimate(belief->model, standing.option);
	return (struct estimate){log(standing.value),
				 (belief->model ? surrogate_noise(belief->model) : USUAL_NOISE) /
					 sqrt(standing.runs)};
}

/* Of two that are close, the one that is better known is the safer choice. */
static struct belief belief_of(const struct search *search)
{
	struct belief belief = {search, standings_of(search),
				.best = {NO_OPTION, .value = NAN, .wall_s = NAN}};
	double least = INFINITY;

	measure(&belief);
	if (belief.measured.count)
		belief.model =
			surrogate_fit(&search->grid, belief.measured.items, belief.measured.count);
	array_each (standing, &belief.standings) {
		if (!standing->is_fit)
			break;

		struct estimate estimate = estimate_of(&belief, *standing);
		double bound = estimate.mean + CAUTION * estimate.deviation;

		belief.best = bound < least ? *standing : belief.best;
		least = fmin(least, bound);
	}
	return belief;
}

static void belief_free(struct belief *belief)
{
	surrogate_free(&belief->model);
	array_free(&belief->measured);
	array_free(&belief->standings);
}

/* By how many standard errors the second is worse. */
static double lead(const struct belief *belief, struct standing first, struct standing second)
{
	struct estimate a = estimate_of(belief, first), b = estimate_of(belief, second);

	return (b.mean - a.mean) / hypot(a.deviation, b.deviation);
}

struct standing search_best(const struct search *search)
{
	CLEANUP(belief_free) struct belief belief = belief_of(search);

	return belief.best;
}

bool search_beats_usual(const struct search *search, struct standing best)
{
	CLEANUP(belief_free) struct belief belief = belief_of(search);
	struct standing usual = search_standing(search, search->usual);

	return best.is_fit && (!usual.is_fit || (best.value < usual.value * (1 - LEAST_GAIN) &&
						 lead(&belief, best, usual) > SIGNIFICANT));
}

/* A repeat is not stopped for one slow run, or its option would be out for good. */
double search_losing_value(const struct search *search, size_t option)
{
	return option == search->usual || trials_of(search, option)
		       ? NAN
		       : LOSING_FACTOR * search_best(search).value;
}

/* The one whose next run is most likely to change the result. */
static size_t next_repeat(const struct belief *belief)
{
	struct standing leader = belief->best, rival = {.option = NO_OPTION};
	double closest = 1;

	array_each (standing, &belief->standings) {
		if (!standing->is_fit || standing->option == leader.option ||
		    standing->runs >= MOST_REPEATS)
			continue;

		double distance = lead(belief, leader, *standing) /
				  (standing->option == belief->search->usual ? SIGNIFICANT : CLOSE);

		rival = distance < closest ? *standing : rival;
		closest = fmin(closest, distance);
	}
	/* A leader's first run was picked for being good, so it is likely to be lucky. */
	if (leader.runs == 1 || (rival.is_fit && leader.runs < rival.runs))
		return leader.option;
	return rival.option;
}

static double expected_gain(struct estimate estimate, double least)
{
	double deviation = fmax(estimate.deviation, 1e-9),
	       lead = (least - estimate.mean) / deviation;

	return deviation * (lead * normal_probability_below(lead) + normal_density(lead));
}

static size_t next_untried(const struct belief *belief)
{
	const struct search *search = belief->search;
	double least = belief->best.is_fit ? estimate_of(belief, belief->best).mean
					   : log(LOSING_FACTOR),
	       greatest = -1;
	size_t chosen = NO_OPTION;

	for (size_t option = 0; option < search->grid.count; option++) {
		/* Of options that look alike, the order of their lists should not decide. */
		double chance =
			(hash_number(search->seed + search->trials.count, option) >> 11) * 0x1p-53;
		double gain =
			(belief->model
				 ? expected_gain(surrogate_estimate(belief->model, option), least)
				 : 1) *
			(1 + 0.05 * chance);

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

	CLEANUP(belief_free) struct belief belief = belief_of(search);
	size_t repeat = next_repeat(&belief);

	if (repeat != NO_OPTION &&
	    runs_left <= REPEATING_SHARE * (search->trials.count + runs_left))
		return repeat;

	size_t untried = next_untried(&belief);

	return untried != NO_OPTION ? untried : repeat;
}
