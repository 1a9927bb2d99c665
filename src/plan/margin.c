#include "plan/margin.h"

/* The normal distribution's 99th percentile. */
#define DEVIATIONS 2.33
/* The prior spread weighs as much as this many runs. */
#define PRIOR_WEIGHT 2
/* Runs on very different inputs follow no distribution, so the margin is capped. */
#define GREATEST_FACTOR 2
#define FACTOR_AFTER_EXHAUSTION 2

/* The 99th percentile for the next run, from a log-normal fit to the measured runs. */
static double predicted(const struct need *needs, size_t count, double prior_spread)
{
	double runs = 0, mean = 0, squares = 0;

	for (const struct need *need = needs; need < needs + count; need++) {
		if (need->certainty != NEED_MEASURED || !(need->seen > 0))
			continue;

		double step = log(need->seen) - mean;

		mean += step / ++runs;
		squares += step * (log(need->seen) - mean);
	}
	if (!runs)
		return 0;

	double weight = PRIOR_WEIGHT + runs - 1;
	double variance = (PRIOR_WEIGHT * prior_spread * prior_spread + squares) / weight;
	/* Student's t to first order, for the part of the variance that is estimated. */
	double widening = 1 + (DEVIATIONS * DEVIATIONS + 1) / 4 * (runs - 1) / (weight * weight);

	return exp(mean + DEVIATIONS * widening * sqrt(variance * (1 + 1 / runs)));
}

/* A run that hit its limit needed more than that limit, whatever was measured. */
static double least_needed(const struct need *need)
{
	return need->certainty == NEED_EXHAUSTED ? fmax(need->seen, need->requested) : need->seen;
}

struct limit margin_limit(const struct need *needs, size_t count, struct margin_rule rule)
{
	struct limit limit = {.seen = NAN};
	double measured = NAN;

	for (const struct need *need = needs; need < needs + count; need++) {
		limit.seen = fmax(limit.seen, need->seen);
		if (need->certainty == NEED_MEASURED)
			measured = fmax(measured, need->seen);
	}
	limit.value = rule.least_factor * limit.seen;
	if (!isnan(measured))
		limit.value = fmax(limit.value, fmin(predicted(needs, count, rule.prior_spread),
						     GREATEST_FACTOR * measured));
	/* A lower bound matters only if it exceeds the measured runs. Then no reduction is safe. */
	for (const struct need *need = needs; need < needs + count; need++) {
		double least = least_needed(need);
		bool is_exhausted = need->certainty == NEED_EXHAUSTED;

		limit.is_lower_bound |= is_exhausted && isnan(least);
		if (need->certainty == NEED_MEASURED || isnan(least) ||
		    (is_exhausted ? least < measured : least <= rule.least_factor * measured))
			continue;
		limit.is_lower_bound = true;
		limit.value = fmax(limit.value, is_exhausted ? FACTOR_AFTER_EXHAUSTION * least
							     : need->requested);
	}
	return limit;
}
