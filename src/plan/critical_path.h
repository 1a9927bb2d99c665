/* A run's critical path: the time of each phase, divided by the resource that limited it. */
#pragma once

#include "model/target.h"

enum time_component {
	/* On a CPU */
	TIME_SCALAR,
	TIME_VECTOR,
	TIME_MEMORY,
	TIME_SYSTEM,
	TIME_CACHED_IO,
	TIME_LOCAL_MESSAGES,
	/* Off a CPU */
	TIME_STORAGE,
	TIME_NETWORK,
	TIME_GPU,
	TIME_IDLE,
	TIME_INTERFERENCE, /* queued behind other processes, or held up by a hypervisor */
	TIME_UNRECORDED,   /* after the recording was cut short */
	TIME_COMPONENTS,
};

#define ON_CPU_COMPONENTS TIME_STORAGE

struct path_segment {
	double seconds[TIME_COMPONENTS];
	/*
	 * How many threads of a node would run at once if there were cores for all of them.
	 * `working_width` leaves out those that spin.
	 */
	double width, working_width;
	double working_set_bytes;
};

/* Amounts are for one node, and NAN if they are not known. */
struct critical_path {
	ARRAY(struct path_segment) segments;
	double wall_s, seconds[TIME_COMPONENTS];
	double nodes, processes, cores_busy;
	double allowed_cores, allowed_cpus, quota_cores;
	double vector_bits; /* the widest vectors with a notable share of the time */
	/*
	 * The demand on each supply. Cached writes and metadata calls count even if they never
	 * reached the device.
	 */
	double traffic[STORAGE_SUPPLIES];
	double device_calls; /* reads and writes that may each have waited for the device */
	double sent_bytes, messages;
	char *storage_path, *fs_type; /* of the file that took the most time */
	bool is_divided;	      /* the run has a time budget, and not only a CPU time */
	bool has_cpu_time, has_mpi, is_in_memory; /* is_in_memory: its files were on tmpfs */
	bool spins;				  /* its threads busy-wait for each other */
};

void critical_path_init(struct critical_path *path, const struct fingerprint *fingerprint);
/* Whether it kept several threads busy, in that segment or in any. */
bool segment_is_parallel(const struct path_segment *segment);
bool critical_path_is_parallel(const struct critical_path *path);
void critical_path_free(struct critical_path *path);
