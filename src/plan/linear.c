#include "plan/linear.h"

#include <math.h>

#include "base/alloc.h"

/* Of a vector's squared length: what rounding leaves of one that others span. */
#define LEAST_REMAINDER 1e-24

double linear_dot(const double *a, const double *b, size_t count)
{
	double sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += a[i] * b[i];
	return sum;
}

void linear_cholesky(double *matrix, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		double *row = matrix + i * count;

		for (size_t j = 0; j <= i; j++) {
			const double *above = matrix + j * count;
			double rest = row[j] - linear_dot(row, above, j);

			row[j] = j < i ? rest / above[j] : sqrt(rest);
		}
	}
}

void linear_solve_lower(const double *matrix, size_t count, double *vector)
{
	for (size_t i = 0; i < count; i++)
		vector[i] = (vector[i] - linear_dot(matrix + i * count, vector, i)) /
			    matrix[i * count + i];
}

/* Takes the part along `direction` out of the vector, and returns its multiple. */
static double project_out(const double *direction, double *vector, size_t count)
{
	double length = linear_dot(direction, direction, count),
	       multiple = length > 0 ? linear_dot(direction, vector, count) / length : 0;

	for (size_t i = 0; i < count; i++)
		vector[i] -= multiple * direction[i];
	return multiple;
}

/* Modified Gram-Schmidt, which loses half as many digits as the normal equations would. */
double linear_fit(double *vectors, size_t width, size_t count, double *wanted, double *solution)
{
	AUTO_FREE double *multiples = alloc_zeroed(width * width, sizeof(double));

	for (size_t i = 0; i < width; i++) {
		double *vector = vectors + i * count, before = linear_dot(vector, vector, count);

		for (size_t j = 0; j < i; j++)
			multiples[j * width + i] = project_out(vectors + j * count, vector, count);
		if (linear_dot(vector, vector, count) <= LEAST_REMAINDER * before)
			project_out(vector, vector, count);
		solution[i] = project_out(vector, wanted, count);
	}
	for (size_t i = width; i--;)
		solution[i] -=
			linear_dot(multiples + i * width + i + 1, solution + i + 1, width - i - 1);
	return linear_dot(wanted, wanted, count);
}
