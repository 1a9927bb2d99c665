/* A Gaussian process over a job's options, which estimates the result of an untried one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MOST_DIMENSIONS 16
/* The prior standard deviation of one run. */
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
	double extra_noise; /* a standard deviation on top of the common noise */
};

struct estimate {
	double mean, deviation;
};

struct surrogate;

/* Fits the weights and the noise. It borrows both arguments, and `count` must not be 0. */
struct surrogate *surrogate_fit(const struct option_grid *grid, const struct measurement *measured,
				size_t count);
struct estimate surrogate_estimate(struct surrogate *surrogate, size_t option);
/* The standard deviation of one run. */
double surrogate_noise(const struct surrogate *surrogate);
void surrogate_free(struct surrogate **surrogate);
