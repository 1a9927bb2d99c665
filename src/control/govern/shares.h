/* Divides a node's cores among containers that together may want more. */
#pragma once

#include <stddef.h>

struct quota_request {
	double priority, min_cores, wanted_cores; /* wanted_cores is at least min_cores */
	double granted_cores;
	void *owner;
};

/*
 * Every request gets its minimum; the minimums must fit. The remaining cores go to the highest
 * priority first, and within a priority in proportion to what is wanted. Reorders the requests.
 */
void shares_divide(struct quota_request *requests, size_t count, double capacity_cores);
