#include "plan/supply.h"

double *node_supply(const struct target *target, enum node_supply supply)
{
	static const size_t offsets[NODE_SUPPLIES] = {
		[SUPPLY_SCALAR] = offsetof(struct target, cpu.scalar_ops_per_s),
		[SUPPLY_LOADED_SCALAR] = offsetof(struct target, cpu.loaded_scalar_ops_per_s),
		[SUPPLY_VECTOR] = offsetof(struct target, cpu.vector_flops_per_s),
		[SUPPLY_LOADED_VECTOR] = offsetof(struct target, cpu.loaded_vector_flops_per_s),
		[SUPPLY_MEMORY_BANDWIDTH] = offsetof(struct target, memory.bandwidth_bytes_per_s),
		[SUPPLY_CORE_BANDWIDTH] =
			offsetof(struct target, memory.core_bandwidth_bytes_per_s),
		[SUPPLY_MEMORY_LATENCY] = offsetof(struct target, memory.latency_s),
		[SUPPLY_LOCAL_BANDWIDTH] =
			offsetof(struct target, shared_memory.bandwidth_bytes_per_s),
		[SUPPLY_LOCAL_LATENCY] = offsetof(struct target, shared_memory.latency_s),
		[SUPPLY_NETWORK_BANDWIDTH] = offsetof(struct target, network.bandwidth_bytes_per_s),
		[SUPPLY_NETWORK_LATENCY] = offsetof(struct target, network.latency_s),
	};

	return (double *)((const char *)target + offsets[supply]);
}

double *storage_supply(const struct target_storage *storage, enum storage_supply supply)
{
	static const size_t offsets[STORAGE_SUPPLIES] = {
		[STORAGE_READ] = offsetof(struct target_storage, read_bytes_per_s),
		[STORAGE_WRITE] = offsetof(struct target_storage, write_bytes_per_s),
		[STORAGE_CACHED_WRITE] = offsetof(struct target_storage, cached_write_bytes_per_s),
		[STORAGE_SMALL_REQUESTS] = offsetof(struct target_storage, small_requests_per_s),
		[STORAGE_METADATA] = offsetof(struct target_storage, metadata_calls_per_s),
		[STORAGE_SYNC] = offsetof(struct target_storage, sync_s),
	};

	return (double *)((const char *)storage + offsets[supply]);
}
