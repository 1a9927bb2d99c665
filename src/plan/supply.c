#include "plan/supply.h"

/* clang-format off */
#define SUPPLY(tag, member) {offsetof(struct tag, member), #member}
/* clang-format on */

struct supply_member {
	size_t offset;
	const char *key; /* A large batch needs it too often to spell it with target_key. */
};

static const struct supply_member node_members[NODE_SUPPLIES] = {
	[SUPPLY_SCALAR] = SUPPLY(target, cpu.scalar_ops_per_s),
	[SUPPLY_LOADED_SCALAR] = SUPPLY(target, cpu.loaded_scalar_ops_per_s),
	[SUPPLY_VECTOR] = SUPPLY(target, cpu.vector_flops_per_s),
	[SUPPLY_LOADED_VECTOR] = SUPPLY(target, cpu.loaded_vector_flops_per_s),
	[SUPPLY_MEMORY_BANDWIDTH] = SUPPLY(target, memory.bandwidth_bytes_per_s),
	[SUPPLY_CORE_BANDWIDTH] = SUPPLY(target, memory.core_bandwidth_bytes_per_s),
	[SUPPLY_MEMORY_LATENCY] = SUPPLY(target, memory.latency_s),
	[SUPPLY_LOCAL_BANDWIDTH] = SUPPLY(target, shared_memory.bandwidth_bytes_per_s),
	[SUPPLY_LOCAL_LATENCY] = SUPPLY(target, shared_memory.latency_s),
	[SUPPLY_NETWORK_BANDWIDTH] = SUPPLY(target, network.bandwidth_bytes_per_s),
	[SUPPLY_NETWORK_LATENCY] = SUPPLY(target, network.latency_s),
};

static const struct supply_member storage_members[STORAGE_SUPPLIES] = {
	[STORAGE_READ] = SUPPLY(target_storage, read_bytes_per_s),
	[STORAGE_WRITE] = SUPPLY(target_storage, write_bytes_per_s),
	[STORAGE_CACHED_WRITE] = SUPPLY(target_storage, cached_write_bytes_per_s),
	[STORAGE_SMALL_REQUESTS] = SUPPLY(target_storage, small_requests_per_s),
	[STORAGE_METADATA] = SUPPLY(target_storage, metadata_calls_per_s),
	[STORAGE_SYNC] = SUPPLY(target_storage, sync_s),
};

double *node_supply(const struct target *target, enum node_supply supply)
{
	return (double *)((const char *)target + node_members[supply].offset);
}

double *storage_supply(const struct target_storage *storage, enum storage_supply supply)
{
	return (double *)((const char *)storage + storage_members[supply].offset);
}

const char *node_supply_key(enum node_supply supply)
{
	return node_members[supply].key;
}

double node_supply_spread(const struct target *target, enum node_supply supply)
{
	return target_spread(target, node_members[supply].key);
}

double storage_supply_spread(const struct target *target, const struct target_storage *storage,
			     enum storage_supply supply)
{
	char key[TARGET_KEY_BYTES];

	if (!storage || !target->spread.count)
		return NAN;
	snprintf(key, sizeof(key), "storage[%td].%s", storage - target->storage.items,
		 storage_members[supply].key);
	return target_spread(target, key);
}
