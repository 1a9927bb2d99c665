#include "compare/moments.h"

#include <math.h>

#include "base/statistics.h"

#define CONFIDENCE 0.95

void moments_add(struct moments *moments, double value)
{
	double deviation = value - moments->mean;

	if (isnan(value))
		return;
	moments->least = moments->count ? fmin(moments->least, value) : value;
	moments->most = moments->count ? fmax(moments->most, value) : value;
	moments->mean += deviation / ++moments->count;
	moments->squared_deviations += deviation * (value - moments->mean);
}

/* Welch's t-test. A variant with one run is assumed to have the variance of the other. */
double moments_margin(const struct moments *a, const struct moments *b)
{
	if (a->count < b->count)
		return moments_margin(b, a);
	if (a->count < 2 || !b->count)
		return NAN;

	double first = a->squared_deviations / (a->count - 1) / a->count;
	double second =
		b->count < 2 ? first * a->count : b->squared_deviations / (b->count - 1) / b->count;
	double share = first / (first + second);
	double freedom = b->count < 2 ? a->count - 1
				      : 1 / (share * share / (a->count - 1) +
					     (1 - share) * (1 - share) / (b->count - 1));

	if (!isfinite(share))
		return first + second == 0 ? 0 : NAN;
	return student_half_width(CONFIDENCE, freedom) * sqrt(first + second);
}
