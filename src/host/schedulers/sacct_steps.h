/* Estimates a Slurm job's task count and its peak memory per node from its steps. */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/text.h"

/* The steps that last as long as their job. */
#define SACCT_OWN_STEPS NAME_LIST("batch", "extern", "interactive")

/* Unknown figures are NAN. */
struct sacct_step {
	bool spans_job; /* the batch, extern and interactive steps */
	double start_s, elapsed_s;
	double tasks, cpus, nodes;
	double task_peak_bytes; /* MaxRSS */
	double all_peaks_bytes; /* the sum over its tasks */
};

typedef ARRAY(struct sacct_step) sacct_step_list;

struct node_peak {
	double bytes;
	enum {
		PEAK_MEASURED,
		PEAK_AT_MOST,
		PEAK_AT_LEAST
	} kind;
};

/*
 * Assumes that all tasks peak at once, and that overlapping steps share a node. NAN if no step has
 * a peak, or if a step's tasks per node are unknown. `given_bytes` is the job's allocation on one
 * node, or NAN.
 */
struct node_peak steps_node_peak(const sacct_step_list *steps, double job_elapsed_s,
				 double given_bytes);
/* The most tasks that ran at once, or NAN. */
double steps_most_tasks(const sacct_step_list *steps, double job_elapsed_s);
/* Whether Slurm took too few samples to have seen the peak. */
bool steps_are_brief(const sacct_step_list *steps, double job_elapsed_s);
