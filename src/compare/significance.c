#include "compare/significance.h"

#include <math.h>

#include "base/array.h"

/* So that a p-value of exactly the rate, such as 1/20, passes however it was rounded. */
#define ROUNDING 1e-9

/* The coefficients of the Gaussian binomial count the orders that have each number of inversions.
 */
double rank_test_p(size_t before, size_t after, size_t inversions)
{
	AUTO_FREE double *orders = alloc_zeroed(inversions + 1, sizeof(*orders));
	size_t fewer = before < after ? before : after, more = before + after - fewer;
	double all = 1, as_extreme = 0;

	orders[0] = 1;
	for (size_t i = 1; i <= fewer; i++) {
		for (size_t count = inversions; count >= more + i; count--)
			orders[count] -= orders[count - more - i];
		for (size_t count = i; count <= inversions; count++)
			orders[count] += orders[count - i];
		all = all * (double)(more + i) / (double)i;
	}
	for (size_t count = 0; count <= inversions; count++)
		as_extreme += orders[count];
	return fmin(as_extreme / all, 1);
}

double discovery_threshold(double *p_values, double *least_p_values, size_t count, double rate)
{
	double threshold = -1;
	size_t able = 0;

	if (!count)
		return threshold;
	qsort(p_values, count, sizeof(double), compare_doubles);
	qsort(least_p_values, count, sizeof(double), compare_doubles);
	for (size_t i = 0; i < count; i++) {
		while (able < count && least_p_values[able] <= p_values[i] * (1 + ROUNDING))
			able++;
		if (p_values[i] * (double)able <= rate * (double)(i + 1) * (1 + ROUNDING))
			threshold = p_values[i];
	}
	return threshold;
}
