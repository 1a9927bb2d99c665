/*
 * Slurm's partitions, nodes and queue. Each listing has a function that builds its command and one
 * that parses the output, so the caller decides how to run it. A number that is not given is NAN.
 */
#pragma once

#include <stdio.h>

#include "base/text_list.h"

/* Where the nodes of a partition differ, each figure is the smallest among them. */
struct slurm_partition {
	char *name;
	char *time_limit; /* as Slurm spells it; NULL if there is none */
	double nodes, cores, memory_bytes, gpus;
};

struct slurm_node {
	char *name;
	double cpus, cores, memory_bytes; /* a CPU may be a hardware thread */
	bool is_up;			  /* it responds, and runs or accepts jobs */
	bool is_draining;		  /* it is up, but accepts no new job */
	bool is_spare; /* it has no job, and no administrator has drained or reserved it */
};

struct slurm_queued_job {
	char *id, *name;
	char *hosts; /* a host list, as in n[1-4] */
	bool is_pending;
	bool waits_for_nodes; /* and not for a hold, a dependency or a limit */
	double nodes, cpus, threads_per_core, elapsed_s;
	double memory_bytes; /* of the whole job; 0 if it asks for none */
};

typedef ARRAY(struct slurm_partition) slurm_partition_list;
typedef ARRAY(struct slurm_node) slurm_node_list;
typedef ARRAY(struct slurm_queued_job) slurm_job_list;

text_list slurm_partitions_command(void);
/* The default partition comes first. */
slurm_partition_list slurm_parse_partitions(const char *output);
void slurm_partitions_free(slurm_partition_list *partitions);

text_list slurm_nodes_command(const char *partition);
slurm_node_list slurm_parse_nodes(const char *output);
void slurm_nodes_free(slurm_node_list *nodes);

text_list slurm_jobs_command(const char *partition);
slurm_job_list slurm_parse_jobs(const char *output);
void slurm_jobs_free(slurm_job_list *jobs);

/* Writes a script for sh that runs slurmd as that node, and drains the node upon SIGTERM. */
void slurm_write_node_script(const char *name, const text_list *slurmd_options, FILE *script);
