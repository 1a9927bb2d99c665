/* Small dense systems. A matrix is its rows, one after another. */
#pragma once

#include <stddef.h>

double linear_dot(const double *a, const double *b, size_t count);
/* Turns the lower triangle of a positive definite matrix into its Cholesky factor. */
void linear_cholesky(double *matrix, size_t count);
/* Solves in place, with a lower triangle. */
void linear_solve_lower(const double *matrix, size_t count, double *vector);
/*
 * Least squares over `width` vectors of `count` values, which it spoils, as it does `wanted`. One
 * that those before it span gets 0. Returns the sum of the squared residuals.
 */
double linear_fit(double *vectors, size_t width, size_t count, double *wanted, double *solution);
