#include "plan/surrogate.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "plan/linear.h"

/* The smallest prior standard deviation of log(time). */
#define LEAST_DEVIATION 0.1
/* This share of the variance comes from single settings, and the rest from interactions. */
#define ADDITIVE_SHARE 0.5
#define PRIOR_WEIGHT 1.0
#define FITTING_ROUNDS 2
/* These priors keep a few runs from ruling a dimension out. */
#define WEIGHT_PRIOR_DEVIATION 1.0
#define NOISE_PRIOR_DEVIATION 0.7

struct surrogate {
	const struct option_grid *grid;
	const struct measurement *measured;
	size_t count;
	double weights[MOST_DIMENSIONS]; /* how much each matters */
	double mean, variance, noise;
	double *factor;	  /* the Cholesky factor of the measurements' covariance */
	double *whitened; /* their values, solved by it */
};

static double covariance(const struct surrogate *surrogate, size_t a, size_t b)
{
	const struct option_grid *grid = surrogate->grid;
	double sum = 0, weights = 0, exponent = 0;

	for (size_t d = 0; d < grid->dimensions; d++) {
		double steps = fabs((double)grid->options[a][d] - grid->options[b][d]);
		double distance = grid->is_ordered[d] && grid->sizes[d] > 2
					  ? pow(1.5 * steps / (grid->sizes[d] - 1), 2)
					  : steps > 0;

		sum += surrogate->weights[d] * exp(-2 * distance);
		weights += surrogate->weights[d];
		exponent += 0.5 * surrogate->weights[d] * distance;
	}
	return surrogate->variance *
	       (ADDITIVE_SHARE * sum / weights + (1 - ADDITIVE_SHARE) * exp(-exponent));
}

/* Returns the log posterior of the weights and the noise, up to a constant. */
static double fit(struct surrogate *surrogate)
{
	double *factor = surrogate->factor, *whitened = surrogate->whitened, score = 0;
	size_t count = surrogate->count;

	for (size_t i = 0; i < count; i++) {
		const struct measurement *own = &surrogate->measured[i];

		for (size_t j = 0; j <= i; j++)
			factor[i * count + j] =
				covariance(surrogate, own->option, surrogate->measured[j].option);
		factor[i * count + i] += pow(surrogate->noise, 2) + pow(own->extra_noise, 2);
		whitened[i] = own->value - surrogate->mean;
	}
	linear_cholesky(factor, count);
	linear_solve_lower(factor, count, whitened);
	for (size_t i = 0; i < count; i++)
		score -= pow(whitened[i], 2) / 2 + log(factor[i * count + i]);
	for (size_t d = 0; d < surrogate->grid->dimensions; d++)
		score -=
			pow(log(surrogate->weights[d] / PRIOR_WEIGHT) / WEIGHT_PRIOR_DEVIATION, 2) /
			2;
	return score - pow(log(surrogate->noise / USUAL_NOISE) / NOISE_PRIOR_DEVIATION, 2) / 2;
}

static void choose(struct surrogate *surrogate, double *scale, const double *choices, size_t count)
{
	double best = *scale, best_score = -INFINITY;

	for (size_t i = 0; i < count; i++) {
		*scale = choices[i];

		double score = fit(surrogate);

		best = score > best_score ? *scale : best;
		best_score = fmax(score, best_score);
	}
	*scale = best;
}

static void fit_scales(struct surrogate *surrogate)
{
	static const double weights[] = {0.1, 0.3, 1, 3, 9};
	static const double noises[] = {0.01, 0.02, 0.035, 0.05, 0.07, 0.1, 0.14, 0.2, 0.3};

	for (int round = 0; round < FITTING_ROUNDS; round++) {
		for (size_t d = 0; d < surrogate->grid->dimensions; d++)
			choose(surrogate, &surrogate->weights[d], weights, COUNT_OF(weights));
		choose(surrogate, &surrogate->noise, noises, COUNT_OF(noises));
	}
	fit(surrogate);
}

struct surrogate *surrogate_fit(const struct option_grid *grid, const struct measurement *measured,
				size_t count)
{
	struct surrogate *surrogate = alloc_zeroed(1, sizeof(*surrogate));
	double *room = alloc_zeroed((count + 1) * count, sizeof(*room));

	*surrogate = (struct surrogate){grid,		measured,
					count,		.noise = USUAL_NOISE,
					.factor = room, .whitened = room + count * count};
	for (size_t i = 0; i < count; i++)
		surrogate->mean += measured[i].value / count;
	for (size_t i = 0; i < count; i++)
		surrogate->variance += pow(measured[i].value - surrogate->mean, 2) / count;
	surrogate->variance = 1.5 * surrogate->variance + LEAST_DEVIATION * LEAST_DEVIATION;
	for (size_t d = 0; d < grid->dimensions; d++)
		surrogate->weights[d] = PRIOR_WEIGHT;
	fit_scales(surrogate);
	return surrogate;
}

struct estimate surrogate_estimate(struct surrogate *surrogate, size_t option)
{
	size_t count = surrogate->count;
	AUTO_FREE double *covariances = alloc_zeroed(count, sizeof(double));

	for (size_t i = 0; i < count; i++)
		covariances[i] = covariance(surrogate, option, surrogate->measured[i].option);
	linear_solve_lower(surrogate->factor, count, covariances);

	double shift = linear_dot(covariances, surrogate->whitened, count),
	       explained = linear_dot(covariances, covariances, count);

	return (struct estimate){surrogate->mean + shift,
				 sqrt(fmax(surrogate->variance - explained, 0))};
}

double surrogate_noise(const struct surrogate *surrogate)
{
	return surrogate->noise;
}

void surrogate_free(struct surrogate **surrogate)
{
	if (*surrogate)
		free((*surrogate)->factor);
	free(*surrogate);
}
