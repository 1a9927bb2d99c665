/* A run's critical path: its time, in stretches, by the supply that it waited for. */
#pragma once

#include "base/array.h"
#include "model/target.h"

enum leg {
	/* On a CPU */
	LEG_SCALAR,
	LEG_VECTOR,
	LEG_MEMORY,
	LEG_SYSTEM,
	LEG_CACHED_IO,
	LEG_LOCAL_MESSAGES,
	/* Off it */
	LEG_STORAGE,
	LEG_NETWORK,
	LEG_GPU,
	LEG_IDLE,
	LEG_NEIGHBOURS, /* queued behind other processes, or held up by a hypervisor */
	LEG_UNSEEN,	/* after the recording was cut short */
	LEG_COUNT,
};

#define CPU_LEGS LEG_STORAGE

struct stretch {
	double seconds[LEG_COUNT];
	/* Threads of a node that would run at once, with cores for all; and without those that
	 * spin. */
	double width, working_width;
	double working_set_bytes;
};

/* Amounts are of one node, and NAN where they are not known. */
struct path {
	ARRAY(struct stretch) stretches;
	double wall_s, seconds[LEG_COUNT];
	double nodes, processes, cores_busy;
	double allowed_cores, allowed_cpus, quota_cores;
	double vector_bits; /* the widest that it used much */
	/* Bytes and requests that reached storage; bytes written, and calls made, whether they did
	 * or not. */
	double traffic[STORAGE_SUPPLIES];
	double device_calls; /* reads and writes that may each have waited for the device */
	double sent_bytes, messages;
	char *storage_path, *fs_type; /* of the file that cost most */
	bool is_divided;	      /* the run has a budget, and not only a CPU time */
	bool has_cpu_time, has_mpi, is_in_memory; /* the last of its files */
	bool spins;				  /* its threads wait for each other on a CPU */
};

void path_init(struct path *path, const json_t *fingerprint);
/* Whether it kept several threads busy, in that stretch or in any. */
bool stretch_is_parallel(const struct stretch *stretch);
bool path_is_parallel(const struct path *path);
void path_free(struct path *path);
