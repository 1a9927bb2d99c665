/* Slurm's accounting database, read through sacct. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define EVERY_USER ((uid_t)-1)

struct sacct_query {
	double since_s, until_s; /* jobs that ran in this period of Unix time; NAN for no limit */
	uid_t user;		 /* or EVERY_USER, as far as Slurm's PrivateData allows */
};

/* One attempt of a job that has started. What is not known is NULL or NAN. */
struct sacct_job {
	const char *cluster, *raw_id;
	const char *id; /* 25_1 for a task of an array, 30+1 for part of a heterogeneous job */
	const char *name, *user, *account, *partition, *qos, *node_list;
	const char *state; /* Slurm's word, such as TIMEOUT */
	double start_s, end_s;
	double wall_s; /* without the time that it was suspended */
	double time_limit_s, exit_code;
	double nodes, cpus, node_bytes;
	double steps;	   /* not counting the extern step, which runs nothing of the user's */
	double cpu_s;	   /* NAN while a step runs, or if the site gathers no usage */
	double peak_bytes; /* of the fullest node, at most */
	bool has_step_out_of_memory;
};

/* The job is valid only during the call. */
typedef void sacct_visitor(const struct sacct_job *job, void *context);

/* False if there is no sacct to run, or if WHORL_SACCT is `off`. That is no error. */
bool sacct_is_present(void);
/*
 * Asks the local cluster. If it fails or times out, no job has been visited. On a machine with no
 * cluster, or a cluster that keeps no accounts, it fails with ENODEV.
 */
bool sacct_each_job(const struct sacct_query *query, sacct_visitor *visit, void *context,
		    struct error *error);
