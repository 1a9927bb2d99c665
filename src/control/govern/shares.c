#include "control/govern/shares.h"

#include <math.h>

#include "base/array.h"

#define HALVINGS 40

static int by_priority(const void *a, const void *b)
{
	return ORDER(((const struct quota_request *)b)->priority,
		     ((const struct quota_request *)a)->priority);
}

/* Grants each request that share of what it wants. Returns the cores used above the minimums. */
static double grant(struct quota_request *requests, size_t count, double share)
{
	double taken = 0;

	for (struct quota_request *request = requests; request < requests + count; request++) {
		request->granted_cores = fmax(request->min_cores, share * request->wanted_cores);
		taken += request->granted_cores - request->min_cores;
	}
	return taken;
}

static double grant_equals(struct quota_request *requests, size_t count, double spare)
{
	double fits = grant(requests, count, 1) <= spare, exceeds = 1;

	for (int i = 0; fits < 1 && i < HALVINGS; i++) {
		double share = (fits + exceeds) / 2;

		*(grant(requests, count, share) <= spare ? &fits : &exceeds) = share;
	}
	return grant(requests, count, fits);
}

void shares_divide(struct quota_request *requests, size_t count, double capacity_cores)
{
	double spare = capacity_cores;

	if (count)
		qsort(requests, count, sizeof(*requests), by_priority);
	for (size_t i = 0; i < count; i++)
		spare -= requests[i].min_cores;
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && requests[end].priority == requests[first].priority)
			end++;
		spare -= grant_equals(requests + first, end - first, spare);
	}
}
