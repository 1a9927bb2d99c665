/* A Gaussian process over a job's options: what an untried one is likely to give. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MOST_DIMENSIONS 16
/* The standard deviation of one run, before the runs show more. */
#define USUAL_NOISE 0.05

/* Each option has one of `sizes[d]` values in each dimension. */
struct option_grid {
	size_t dimensions, count;
	unsigned sizes[MOST_DIMENSIONS];
	bool is_ordered[MOST_DIMENSIONS];
	unsigned short (*options)[MOST_DIMENSIONS];
};

/* Values are logarithms. An option may be measured more than once. */
struct measurement {
	size_t option;
	double value;
	double doubt; /* a standard deviation, beyond the noise that all have */
};

struct estimate {
	double mean, deviation;
};

struct surrogate;

/* Its scales and the noise are those that fit best. It borrows both arguments; `count` is not 0. */
struct surrogate *surrogate_fit(const struct option_grid *grid, const struct measurement *measured,
				size_t count);
struct estimate surrogate_estimate(struct surrogate *surrogate, size_t option);
/* The standard deviation of one run. */
double surrogate_noise(const struct surrogate *surrogate);
void surrogate_free(struct surrogate **surrogate);
