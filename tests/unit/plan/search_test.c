#include "unit.h"

#include <math.h>

#include "plan/search.h"

#define SIDE 6
#define KINDS 3
#define OPTIONS ((size_t)SIDE * SIDE * KINDS)
#define RUNS (OPTIONS / 4)
#define WORLDS 40
#define NOISE 0.03

/* The true time of each option, or NAN for one that fails. */
struct world {
	unsigned short options[OPTIONS][MOST_DIMENSIONS];
	double times[OPTIONS], least;
	struct option_search search;
};

/* A tilted bowl in two ordered dimensions, and a factor for each value of a third. */
static void make_world(struct world *world, struct seed *seed, double depth, double failing)
{
	double x = SIDE * erand48(seed->state), y = SIDE * erand48(seed->state), factors[KINDS];

	*world = (struct world){.least = INFINITY};
	for (int kind = 0; kind < KINDS; kind++)
		factors[kind] = 0.4 * erand48(seed->state);
	for (size_t i = 0; i < OPTIONS; i++) {
		unsigned short *option = world->options[i];

		option[0] = i % SIDE, option[1] = i / SIDE % SIDE, option[2] = i / SIDE / SIDE;

		double a = option[0] - x, b = option[1] - y;

		world->times[i] = erand48(seed->state) < failing
					  ? NAN
					  : exp(depth * (0.05 * (a * a + b * b + a * b) +
							 factors[option[2]]));
		world->least = fmin(world->least, world->times[i]);
	}
	world->search = (struct option_search){
		{3, OPTIONS, {SIDE, SIDE, KINDS}, {true, true}, world->options},
		random_below(seed, OPTIONS),
		NO_OPTION,
		NAN,
		random_below(seed, 1000),
		{0}};
}

static double timed(const struct world *world, size_t option, struct seed *seed)
{
	double radius = sqrt(-2 * log(1 - erand48(seed->state)));

	return world->times[option] * exp(NOISE * radius * cos(2 * M_PI * erand48(seed->state)));
}

static struct option_summary search_world(struct world *world, struct seed *seed)
{
	struct option_search *search = &world->search;

	for (size_t option;
	     (option = search_next(search, RUNS - search->trials.count)) != NO_OPTION;) {
		double time = timed(world, option, seed), cutoff = search_cutoff(search, option);

		array_push(&search->trials, {option,
					     isnan(time)     ? TRIAL_FAILED
					     : time > cutoff ? TRIAL_STOPPED
							     : TRIAL_DONE,
					     fmin(time, cutoff), fmin(time, cutoff)});
		assert_true(search->trials.count <= RUNS);
	}
	return search_best(search);
}

static double guess(const struct world *world, struct seed *seed)
{
	double least = INFINITY, truth = NAN;

	for (size_t run = 0; run < RUNS; run++) {
		size_t option = random_below(seed, OPTIONS);
		double time = timed(world, option, seed);

		truth = time < least ? world->times[option] : truth;
		least = fmin(least, time);
	}
	return truth;
}

TEST(it_comes_near_the_optimum_more_often_than_chance_and_never_takes_a_failure)
{
	struct seed seed = {{6}};
	struct world world;
	int near = 0, lucky = 0;

	for (int trial = 0; trial < WORLDS; trial++) {
		make_world(&world, &seed, 1, trial % 2 ? 0.1 : 0);

		double found = world.times[search_world(&world, &seed).option];

		assert_false(isnan(found));
		near += found < 1.05 * world.least;
		lucky += guess(&world, &seed) < 1.05 * world.least;
		array_free(&world.search.trials);
	}
	assert_between(near, 0.85 * WORLDS, WORLDS);
	assert_true(near > lucky);
}

TEST(noise_alone_seldom_beats_the_default)
{
	struct seed seed = {{7}};
	struct world world;
	int wins = 0;

	for (int trial = 0; trial < WORLDS; trial++) {
		make_world(&world, &seed, 0, 0);
		wins += search_beats_baseline(&world.search, search_world(&world, &seed));
		array_free(&world.search.trials);
	}
	assert_between(wins, 0, 0.1 * WORLDS);
}

TEST(an_option_that_failed_once_or_is_too_slow_is_out)
{
	struct option_search search = {.baseline = 0, .longest_s = 5};

	array_push(&search.trials, {0, TRIAL_DONE, 10, 4});
	array_push(&search.trials, {1, TRIAL_DONE, 1, 1});
	array_push(&search.trials, {1, TRIAL_FAILED, NAN, NAN});
	array_push(&search.trials, {2, TRIAL_DONE, 2, 6});
	array_push(&search.trials, {3, TRIAL_STOPPED, 3, 3});
	assert_int_equal(search_best(&search).option, 0);
	assert_false(search_beats_baseline(&search, search_best(&search)));
	array_free(&search.trials);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			it_comes_near_the_optimum_more_often_than_chance_and_never_takes_a_failure),
		cmocka_unit_test(noise_alone_seldom_beats_the_default),
		cmocka_unit_test(an_option_that_failed_once_or_is_too_slow_is_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
