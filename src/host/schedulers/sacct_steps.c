#include "host/schedulers/sacct_steps.h"

#include <math.h>

#include "base/peak.h"

/* Steps ran in sequence if their times sum to between this share and all of the job's. */
#define SEQUENCE_SHARE 0.9
/* Figures within this factor count as equal. */
#define CLOSE_FACTOR 1.1
/* By default, Slurm samples a task's memory every 30 s. */
#define SHORTEST_SAMPLED_S 60

struct amount_range {
	double least, most;
	bool is_crowded; /* the steps' times do not fit in the job's */
};

/* Bounds the total that the numbered steps held at once. Steps with a NAN amount are ignored. */
static struct amount_range at_once(const sacct_step_list *steps, double job_elapsed_s,
				   double (*amount_of)(const struct sacct_step *))
{
	CLEANUP(peak_free) struct peak timed = {0};
	double greatest = NAN, sum = 0, sum_of_long = 0, least_s = 0, most_s = 0;
	bool has_starts = true;

	array_each (step, steps) {
		double amount = amount_of(step);

		if (step->spans_job || isnan(amount))
			continue;
		greatest = fmax(greatest, amount);
		sum += amount;
		/* Times are in whole seconds, so each step may seem one longer than it was. */
		least_s += step->elapsed_s - 1;
		most_s += step->elapsed_s + 1;
		/* All of these were running halfway through the job. */
		sum_of_long += step->elapsed_s - 1 > job_elapsed_s / 2 ? amount : 0;
		has_starts &= !isnan(step->start_s + step->elapsed_s);
		if (has_starts)
			peak_add(&timed, step->start_s, step->start_s + fmax(step->elapsed_s, 0.5),
				 amount);
	}
	if (isnan(greatest))
		return (struct amount_range){NAN, NAN, false};
	if (has_starts)
		greatest = peak_find(&timed);
	if (has_starts || (least_s < job_elapsed_s && most_s >= SEQUENCE_SHARE * job_elapsed_s))
		return (struct amount_range){greatest, greatest, false};
	return (struct amount_range){fmax(greatest, sum_of_long), sum, least_s >= job_elapsed_s};
}

/* A step has a task on each of its nodes, and no more tasks than CPUs. */
static double tasks_of(const struct sacct_step *step)
{
	return isnan(step->tasks) && step->cpus == fmax(step->nodes, 1) ? step->cpus : step->tasks;
}

static double bytes_on_a_node(const struct sacct_step *step)
{
	double nodes = step->nodes > 0 ? step->nodes : tasks_of(step) == 1 ? 1 : NAN;
	double bytes = step->task_peak_bytes * ceil(tasks_of(step) / nodes);

	if (nodes != 1 && isnan(bytes))
		return NAN;
	return step->all_peaks_bytes >= step->task_peak_bytes ? fmin(bytes, step->all_peaks_bytes)
							      : bytes;
}

struct node_peak steps_node_peak(const sacct_step_list *steps, double job_elapsed_s,
				 double given_bytes)
{
	struct amount_range range = at_once(steps, job_elapsed_s, bytes_on_a_node);
	double task_bytes = NAN;

	array_each (step, steps) {
		if (isnan(step->task_peak_bytes))
			continue;
		if (isnan(bytes_on_a_node(step)))
			return (struct node_peak){NAN, PEAK_MEASURED};
		task_bytes = fmax(task_bytes, step->task_peak_bytes);
		if (step->spans_job) {
			range.least = fmax(range.least, 0) + bytes_on_a_node(step);
			range.most = fmax(range.most, 0) + bytes_on_a_node(step);
		}
	}
	if (range.most > CLOSE_FACTOR * range.least && !(range.least >= given_bytes))
		return (struct node_peak){range.least, PEAK_AT_LEAST};

	/* Only a task's own peak is measured, so nothing else can prove an exceeded request. */
	double bytes = range.most > given_bytes ? fmax(given_bytes, task_bytes) : range.most;

	return (struct node_peak){bytes,
				  bytes > CLOSE_FACTOR * task_bytes ? PEAK_AT_MOST : PEAK_MEASURED};
}

bool steps_are_brief(const sacct_step_list *steps, double job_elapsed_s)
{
	double sampled_s = 0;

	array_each (step, steps)
		if (!step->spans_job)
			sampled_s = fmax(sampled_s, step->elapsed_s);
	/* A short step before a long script, such as `srun hostname`, says nothing of the rest. */
	return (sampled_s < job_elapsed_s / 2 ? job_elapsed_s : sampled_s) < SHORTEST_SAMPLED_S;
}

/* Steps shorter than a second would all appear to run at once. */
static double lasting_tasks(const struct sacct_step *step)
{
	return step->elapsed_s >= 1 ? tasks_of(step) : NAN;
}

double steps_most_tasks(const sacct_step_list *steps, double job_elapsed_s)
{
	struct amount_range together = at_once(steps, job_elapsed_s, lasting_tasks);
	double greatest = NAN;

	array_each (step, steps) {
		if (step->spans_job)
			continue;
		if (isnan(tasks_of(step)) && step->elapsed_s >= 1)
			return NAN;
		greatest = fmax(greatest, tasks_of(step));
	}
	if (together.is_crowded && together.most >= 2 * together.least)
		return NAN;
	/* Counting a small concurrent step would make the main step start too many ranks. */
	return together.least >= 2 * greatest ? together.least : greatest;
}
