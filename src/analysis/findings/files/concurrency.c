#include "analysis/findings/files/concurrency.h"

#include <math.h>

#include "base/clock.h"
#include "base/peak.h"

typedef ARRAY(uint64_t) edge_list;

static int compare_edges(const void *a, const void *b)
{
	return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static edge_list edges_of(const timed_amount_list *items)
{
	edge_list edges = {0};

	array_each (item, items) {
		if (item->time.from >= item->time.to)
			continue;
		array_push(&edges, {item->time.from});
		array_push(&edges, {item->time.to});
	}
	array_sort(&edges, compare_edges);
	return edges;
}

double timed_amounts_peak(const timed_amount_list *items)
{
	CLEANUP(peak_free) struct peak peak = {0};

	array_each (item, items)
		if (item->time.from < item->time.to)
			peak_add(&peak, item->time.from, item->time.to, item->amount);
	return peak_find(&peak);
}

static double rate_of(const struct timed_amount *item)
{
	return fmin(item->amount / seconds(item->time.to - item->time.from), 1);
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

/* The item with the highest rate takes its gaps first, so each gap is visited once. */
double timed_amounts_wall_s(timed_amount_list *items)
{
	edge_list edges = edges_of(items);
	AUTO_FREE size_t *skips = alloc_zeroed(edges.count + 1, sizeof(*skips));
	double wall_s = 0;

	array_sort(items, compare_rates);
	array_each (item, items) {
		size_t gap = first_edge_at(&edges, item->time.from);

		while ((gap = first_free_gap(skips, gap)) + 1 < edges.count &&
		       item->time.from < item->time.to && edges.items[gap] < item->time.to) {
			wall_s += rate_of(item) * seconds(edges.items[gap + 1] - edges.items[gap]);
			skips[gap] = 1;
		}
	}
	array_free(&edges);
	return wall_s;
}
