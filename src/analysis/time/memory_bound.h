/* How much of the time in the application's own code went to data beyond the last-level cache. */
#pragma once

#include "analysis/time/address_samples.h"
#include "analysis/time/attribution.h"
#include "base/map.h"

/* Where the data of one address sample was. */
struct data_place {
	int32_t location; /* of the instruction */
	bool is_beyond_cache;
};

struct memory_bound {
	const struct profile *profile;
	struct cpu_cache cache;
	struct map tallies;
	ARRAY(struct data_place) places;
};

struct memory_bound memory_bound_estimate(const struct attribution *attribution,
					  const address_list *addresses);
void memory_bound_free(struct memory_bound *memory);

/* Shares of a process's computing in one bin. The rest worked on data in the caches. */
struct memory_shares {
	double beyond_cache, unknown;
};

struct memory_shares memory_bound_shares(const struct memory_bound *memory, int64_t process,
					 int bin);
