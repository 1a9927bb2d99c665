#include "analysis/findings/files/concurrency.h"

#include <math.h>

#include "base/clock.h"
#include "base/peak.h"

typedef ARRAY(uint64_t) edge_list;

static int compare_edges(const void *a, const void *b)
{
	return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static edge_list edges_of(const stretch_list *stretches)
{
	edge_list edges = {0};

	array_each (stretch, stretches) {
		if (stretch->time.from >= stretch->time.to)
			continue;
		array_push(&edges, {stretch->time.from});
		array_push(&edges, {stretch->time.to});
	}
	array_sort(&edges, compare_edges);
	return edges;
}

double stretches_peak(const stretch_list *stretches)
{
	CLEANUP(peak_free) struct peak peak = {0};

	array_each (stretch, stretches)
		if (stretch->time.from < stretch->time.to)
			peak_add(&peak, stretch->time.from, stretch->time.to, stretch->amount);
	return peak_find(&peak);
}

static double rate_of(const struct stretch *stretch)
{
	return fmin(stretch->amount / seconds(stretch->time.to - stretch->time.from), 1);
}

static int compare_rates(const void *a, const void *b)
{
	return ORDER(rate_of(b), rate_of(a));
}

static size_t first_edge_at(const edge_list *edges, uint64_t time)
{
	size_t low = 0, high = edges->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (edges->items[middle] < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* `skips` has, for the gap after each edge, how far it is to one that may still be free. */
static size_t first_free_gap(size_t *skips, size_t gap)
{
	while (skips[gap]) {
		skips[gap] += skips[gap + skips[gap]];
		gap += skips[gap];
	}
	return gap;
}

/* The worst stretch takes its gaps first, so each gap is visited once. */
double stretches_wall_s(stretch_list *stretches)
{
	edge_list edges = edges_of(stretches);
	AUTO_FREE size_t *skips = alloc_zeroed(edges.count + 1, sizeof(*skips));
	double wall_s = 0;

	array_sort(stretches, compare_rates);
	array_each (stretch, stretches) {
		size_t gap = first_edge_at(&edges, stretch->time.from);

		while ((gap = first_free_gap(skips, gap)) + 1 < edges.count &&
		       stretch->time.from < stretch->time.to &&
		       edges.items[gap] < stretch->time.to) {
			wall_s +=
				rate_of(stretch) * seconds(edges.items[gap + 1] - edges.items[gap]);
			skips[gap] = 1;
		}
	}
	array_free(&edges);
	return wall_s;
}
