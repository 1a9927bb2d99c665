/* The figures of a target that the time model scales by, numbered so that it can loop over them. */
#pragma once

#include "model/target.h"

enum node_supply {
	SUPPLY_SCALAR, /* of one core; the same with all cores busy comes directly after it */
	SUPPLY_LOADED_SCALAR,
	SUPPLY_VECTOR,
	SUPPLY_LOADED_VECTOR,
	SUPPLY_MEMORY_BANDWIDTH,
	SUPPLY_CORE_BANDWIDTH,
	SUPPLY_MEMORY_LATENCY,
	SUPPLY_LOCAL_BANDWIDTH, /* between the ranks of a node */
	SUPPLY_LOCAL_LATENCY,
	SUPPLY_NETWORK_BANDWIDTH,
	SUPPLY_NETWORK_LATENCY,
	NODE_SUPPLIES,
};

enum storage_supply {
	STORAGE_READ,
	STORAGE_WRITE,
	STORAGE_CACHED_WRITE,
	STORAGE_SMALL_REQUESTS,
	STORAGE_METADATA,
	STORAGE_SYNC, /* a time, where the others are rates */
	STORAGE_SUPPLIES,
};

/* Each returns the address of the member. As with strchr, the caller keeps track of const. */
double *node_supply(const struct target *target, enum node_supply supply);
double *storage_supply(const struct target_storage *storage, enum storage_supply supply);
const char *node_supply_key(enum node_supply supply);
/* Each is NAN unless the figure was surveyed. `storage` is a row of the target, or NULL. */
double node_supply_spread(const struct target *target, enum node_supply supply);
double storage_supply_spread(const struct target *target, const struct target_storage *storage,
			     enum storage_supply supply);
