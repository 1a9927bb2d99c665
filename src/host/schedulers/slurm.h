/*
 * Slurm's jobs, beyond what every scheduler offers. A function named *_command only builds a
 * command line, which the caller frees, and may run in whatever way suits it.
 */
#pragma once

#include "base/text_list.h"
#include "host/schedulers/scheduler.h"

/* Whether an sbatch option settles the use of hardware threads, which whorl then leaves alone. */
bool slurm_option_counts_threads(const char *option);
/* Reads the step that srun started. False if the environment is not that of a step. */
bool slurm_read_step(struct batch_job *job, const struct words *environment);
/* The node's place among those of its step, from 0. NAN outside Slurm. */
double slurm_node_number(const struct words *environment);
/* The number that a running task of an array, such as 25_1, has for itself. NULL after a failure.
 */
char *slurm_own_id(const char *task);
/* Whether Slurm's commands have a cluster to ask. Without one they would search the network. */
bool slurm_is_configured(void);

/* Submits a one-task job whose script is the standard input. `options` are the user's own. */
text_list slurm_submit_named_command(const char *name, double cores, double memory_bytes,
				     const char *log, const text_list *options);
/* Run both, in this order, so that a job that starts in between still gets its SIGTERM. */
text_list slurm_cancel_pending_command(const char *name);
text_list slurm_terminate_running_command(const char *name);
/* Lists the names of this user's pending and running jobs. */
text_list slurm_job_names_command(void);
text_list slurm_parse_job_names(const char *output);

/* Runs a program on a whole node of the partition. The caller appends the program's words. */
text_list slurm_whole_node_command(const char *partition, int minutes);
/* True only if srun answers, and does not list that MPI plug-in. */
bool slurm_lacks_mpi_plugin(const char *plugin);
