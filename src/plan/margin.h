/* The safety margin that a limit needs above earlier runs, so that the next run fits. */
#pragma once

#include "plan/demand.h"

struct margin_rule {
	double prior_spread; /* the prior standard deviation of the logarithm */
	double least_factor; /* the smallest margin over the largest value seen */
};

struct limit {
	double value, seen; /* NAN if no run has the figure */
	bool is_lower_bound;
};

struct limit margin_limit(const struct need *needs, size_t count, struct margin_rule rule);
