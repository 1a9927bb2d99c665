/* Steady growth of the job's memory, which several rules ask about. */
#pragma once

#include "analysis/findings/diagnosis.h"

struct growth {
	double bytes_per_s;  /* on each node; NAN unless it was steady until the end */
	double bytes, end_s; /* the last level, and its time */
	/* The job did little but take memory, as when it fills one large array. */
	bool is_filling;
	int32_t path; /* that touched the most new pages, or 0 */
};

/* Up to the given time in the run. */
struct growth growth_find(const struct diagnosis *job, double end_s);

struct memory_ceiling {
	double bytes; /* on each node, or NAN */
	const char *name;
};

/* The lowest of the cgroup's limit, the batch request and the node's memory. */
struct memory_ceiling memory_ceiling_of(const struct profile *profile);
