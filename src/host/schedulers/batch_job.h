/* What a scheduler and an MPI launcher tell a process about its job, through its environment. */
#pragma once

#include <stdbool.h>

#define BATCH_STEP "batch"

/* A text that the environment does not give is NULL, and a number is NAN. */
struct batch_job {
	const char *scheduler;
	char *job_id, *job_name, *partition, *node;
	char *array_id;	  /* as in 25_1 */
	bool is_scripted; /* a batch job, not an interactive one */
	double restarts, job_nodes, job_cpus, time_limit_s;
	double cpus, memory_bytes, gpus; /* on this node */

	/* The tasks that one srun or mpirun started, or else the job's script. */
	char *step, *step_node_list;
	double step_nodes, step_tasks, local_tasks, rank;
};
