/* Closed formulas of statistics. */
#pragma once

#include <stddef.h>

double normal_density(double x);
double normal_probability_below(double x);
/* The t within ±t of which Student's distribution has that share. `freedom` is 1 or more. */
double student_half_width(double share, double freedom);
/* Interpolates between the two nearest. There must be a value. */
double sorted_quantile(const double *values, size_t count, double share);
