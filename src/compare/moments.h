/* The mean and spread of a figure over repeated runs, and Welch's test between two of those. */
#pragma once

/* Without repeats, a change of less than this share is taken for run-to-run noise. */
#define ASSUMED_NOISE 0.1

/* Updated with Welford's method. */
struct moments {
	double count, mean, squared_deviations;
	double least, most;
};

/* Ignores NAN. */
void moments_add(struct moments *moments, double value);
/* Half the 95% confidence interval of the difference of the means. NAN without repeats. */
double moments_margin(const struct moments *a, const struct moments *b);
