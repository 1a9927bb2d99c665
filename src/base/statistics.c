#include "base/statistics.h"

#include <math.h>

#define SIMPSON_STEPS 200
#define NEWTON_STEPS 50
#define TOLERANCE 1e-10

double normal_density(double x)
{
	return exp(-x * x / 2) / sqrt(2 * M_PI);
}

double normal_probability_below(double x)
{
	return erfc(-x / M_SQRT2) / 2;
}

/* With t = sqrt(freedom) tan(angle), the density is this, up to a factor. */
static double density_at(double angle, double freedom)
{
	return pow(cos(angle), freedom - 1);
}

static double area_to(double angle, double freedom)
{
	double step = angle / SIMPSON_STEPS, sum = 1 + density_at(angle, freedom);

	for (int i = 1; i < SIMPSON_STEPS; i++)
		sum += (i % 2 ? 4 : 2) * density_at(i * step, freedom);
	return sum * step / 3;
}

/* The area is concave in the angle, so Newton's steps rise to it from 0 and never pass it. */
double student_half_width(double share, double freedom)
{
	double whole = sqrt(M_PI) / 2 * exp(lgamma(freedom / 2) - lgamma((freedom + 1) / 2));
	double angle = 0, step = INFINITY;

	for (int i = 0; i < NEWTON_STEPS && step > TOLERANCE * angle; i++) {
		step = (share * whole - area_to(angle, freedom)) / density_at(angle, freedom);
		angle += step;
	}
	return sqrt(freedom) * tan(angle);
}

double sorted_quantile(const double *values, size_t count, double share)
{
	double place = share * (count - 1);
	size_t below = place;

	return below + 1 < count
		       ? values[below] + (place - below) * (values[below + 1] - values[below])
		       : values[count - 1];
}
