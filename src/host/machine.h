/* What a node is made of, and how much of it a process may use. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"

struct hwloc_bitmap_s;
struct hwloc_topology;

struct machine_cache {
	unsigned level;
	uint64_t bytes;	    /* of one instance; the mean where they differ */
	unsigned instances; /* that the allocation touches */
};

struct machine {
	char *host_name, *architecture, *kernel_release;
	char *cpu_model; /* NULL where the kernel names none */
	uint64_t memory_bytes;
	unsigned logical_cpus, cores, numa_nodes;
	ARRAY(int) node_of_cpu; /* both as the kernel numbers them; -1 for an offline CPU */
	unsigned allocated_cpus, allocated_cores;
	ARRAY(int) core_cpus;		    /* an allocated CPU of each allocated core */
	ARRAY(struct machine_cache) caches; /* data caches of known size, innermost first */
};

/*
 * The allocation is the affinity mask of `pid`. hwloc is steered through the environment, which is
 * replaced during the call: no other thread may use it meanwhile.
 */
bool machine_read(struct machine *machine, const char *root, pid_t pid, struct error *error);
/* Changes the environment for good instead, in a process that will start no job. Call it once. */
void machine_set_up_environment(void);
/* The part of machine_read that depends on the topology alone. `machine` starts zeroed. */
void machine_describe(struct machine *machine, struct hwloc_topology *topology,
		      const struct hwloc_bitmap_s *allocation);
void machine_free(struct machine *machine);

/* The widest vectors that this processor and kernel can use. */
unsigned machine_vector_bits(void);

/* CPU time spent on anything since boot, over all CPUs. Time stolen by a hypervisor is left out. */
bool machine_busy_s(const char *root, double *busy_s, struct error *error);
