/* From the steps of a Slurm job to its tasks, and the memory that its fullest node needed. */
#pragma once

#include <stdbool.h>

#include "base/array.h"

/* What the accounts do not tell is NAN. */
struct step {
	bool lasts_throughout; /* the batch script, and the container of outside processes */
	double start_s, elapsed_s;
	double tasks, cpus, nodes;
	double task_peak_bytes; /* MaxRSS */
	double all_peaks_bytes; /* the sum over its tasks */
};

typedef ARRAY(struct step) step_list;

struct node_peak {
	double bytes;
	enum {
		PEAK_MEASURED,
		PEAK_AT_MOST,
		PEAK_AT_LEAST
	} kind;
};

/*
 * As if all tasks had their peaks at one moment, and steps that overlap in time shared a node. NAN
 * if no step has a peak, or one with a peak may have had any number of tasks on a node.
 * `given_bytes` is what the job had on a node, or NAN.
 */
struct node_peak steps_node_peak(const step_list *steps, double job_elapsed_s, double given_bytes);
/* At one time. NAN if the steps do not tell. */
double steps_most_tasks(const step_list *steps, double job_elapsed_s);
