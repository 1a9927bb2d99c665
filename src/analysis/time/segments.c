/* Optimal partitioning: the cuts that minimise the squared error plus a penalty for each cut. */
#include "analysis/time/segments.h"

#include <math.h>

#include "base/array.h"

/* A complete change for one bin, or a shift of 0.1 for 50 bins, outweighs this penalty. */
#define LEAST_PENALTY 0.5
#define NOISE_PENALTY 12

struct prefix_sums {
	double weight, squares;
	double values[SEGMENT_DIMENSIONS];
};

double segment_distance(const double *a, const double *b)
{
	double squares = 0;

	for (int i = 0; i < SEGMENT_DIMENSIONS; i++)
		squares += (a[i] - b[i]) * (a[i] - b[i]);
	return sqrt(squares);
}

/* Most neighbouring points are in one segment, so their typical difference measures the noise. */
static double penalty_of_cut(const struct segment_point *points, int count)
{
	AUTO_FREE double *steps = alloc_zeroed(count, sizeof(*steps));

	for (int i = 1; i < count; i++)
		steps[i] = segment_distance(points[i].values, points[i - 1].values);
	qsort(steps, count, sizeof(*steps), compare_doubles);

	double typical = steps[count * 2 / 3];

	return fmax(LEAST_PENALTY, NOISE_PENALTY * typical * typical / 2);
}

static double error_between(const struct prefix_sums *from, const struct prefix_sums *to)
{
	double weight = to->weight - from->weight,
	       length = segment_distance(to->values, from->values);

	return weight > 0 ? to->squares - from->squares - length * length / weight : 0;
}

int segments_find(const struct segment_point *points, int count, int *ends)
{
	AUTO_FREE struct prefix_sums *sums = alloc_zeroed(count + 1, sizeof(*sums));
	AUTO_FREE double *cost = alloc_zeroed(count + 1, sizeof(*cost));
	AUTO_FREE int *last_cut = alloc_zeroed(count + 1, sizeof(*last_cut));
	double penalty = penalty_of_cut(points, count);
	int found = 0;

	for (int end = 1; end <= count; end++) {
		const struct segment_point *point = &points[end - 1];

		sums[end] = sums[end - 1];
		sums[end].weight += point->weight;
		for (int i = 0; i < SEGMENT_DIMENSIONS; i++) {
			sums[end].values[i] += point->weight * point->values[i];
			sums[end].squares += point->weight * point->values[i] * point->values[i];
		}
		cost[end] = INFINITY;
		for (int cut = 0; cut < end; cut++) {
			double total = cost[cut] + penalty + error_between(&sums[cut], &sums[end]);

			if (total < cost[end]) {
				cost[end] = total;
				last_cut[end] = cut;
			}
		}
	}
	for (int end = count; end; end = last_cut[end])
		found++;
	for (int end = count, i = found; end; end = last_cut[end])
		ends[--i] = end;
	return found;
}
