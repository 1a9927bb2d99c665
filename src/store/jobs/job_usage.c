#include "store/jobs/job_usage.h"

#include "base/text.h"
#include "base/text_index.h"
#include "base/units.h"

#define STALE_RECORD_S 60

/* The greatest figures among the runs on one node. */
struct node_usage {
	double peak_bytes, cpus;
};

/* The totals of an attempt's runs. */
struct recorded_usage {
	double start_s, end_s, longest_s, cpu_s;
	double cpus, nodes, node_bytes, time_limit_s; /* from a run that knows the whole request */
	double seen_nodes, seen_cpus, peak_bytes, node_peak_bytes;
	double read_bytes;
	double step_nodes;  /* of the widest step */
	double slurm_steps; /* that were recorded whole, the script included */
	bool launches, has_steps, is_partial, is_running;
};

static void add_run(struct recorded_usage *job, const struct job_run *run)
{
	const struct run_usage *usage = run->usage;

	job->start_s = fmin(job->start_s, run->start_s);
	job->end_s = fmax(job->end_s, run->start_s + run->row->wall_s);
	job->longest_s = fmax(job->longest_s, run->row->wall_s);
	job->cpu_s += usage->cpu_s;
	job->read_bytes += run->row->read_bytes;
	job->node_bytes = fmax(job->node_bytes, usage->requested_bytes);
	job->node_peak_bytes = fmax(job->node_peak_bytes, usage->node_peak_bytes);
	job->time_limit_s = fmax(job->time_limit_s, usage->time_limit_s);
	job->launches |= usage->launches.is_true;
	job->is_running |= job_run_is_running(run);
	job->is_partial |= usage->is_partial.is_true && !job_run_is_running(run);
	if (job_run_is(run, "node")) {
		job->has_steps = true;
		job->step_nodes = fmax(job->step_nodes, usage->step_nodes);
	} else if (!job_run_is(run, "command")) {
		job->cpus = fmax(job->cpus, usage->requested_cpus);
		job->nodes = fmax(job->nodes, usage->requested_nodes);
	}
}

static void add_nodes(struct recorded_usage *job, const job_run_list *runs)
{
	AUTO_TEXT_INDEX struct text_index names = {0};
	ARRAY(struct node_usage) nodes = {0};

	array_each (run, runs) {
		size_t number = text_index_add(&names, run->row->node ?: "");
		struct node_usage *node = number < nodes.count ? &nodes.items[number]
							       : array_push(&nodes, {NAN, NAN});

		node->peak_bytes = fmax(node->peak_bytes, run->usage->peak_bytes);
		node->cpus = fmax(node->cpus, run->usage->requested_cpus);
	}
	array_each (node, &nodes) {
		job->peak_bytes += node->peak_bytes;
		job->seen_cpus += node->cpus;
	}
	job->seen_nodes = nodes.count;
	array_free(&nodes);
}

/* Nodes renew their summaries at different times, and one that is behind would seem to have idled.
 */
static void catch_up_running(struct recorded_usage *job, const job_run_list *runs)
{
	array_each (run, runs) {
		double behind_s = job->end_s - run->start_s - run->row->wall_s;

		if (job_run_is_running(run) && behind_s > 1 && run->row->wall_s > 0)
			job->cpu_s += run->usage->cpu_s / run->row->wall_s * behind_s;
	}
}

static struct recorded_usage sum_runs(const job_run_list *runs)
{
	struct recorded_usage job = {NAN,
				     NAN,
				     .cpus = NAN,
				     .nodes = NAN,
				     .node_bytes = NAN,
				     .time_limit_s = NAN,
				     .node_peak_bytes = NAN};
	AUTO_TEXT_INDEX struct text_index steps = {0};

	array_each (run, runs) {
		add_run(&job, run);
		if (job_run_is(run, "merged"))
			job.slurm_steps = INFINITY;
		else if (!job_run_is(run, "command"))
			text_index_add(&steps, run->row->step ?: "");
	}
	job.slurm_steps += steps.count;
	catch_up_running(&job, runs);
	add_nodes(&job, runs);
	return job;
}

/* Whatever was not recorded would look idle. NULL if the profiles have all of the job's work. */
static const char *what_is_missing(const struct recorded_usage *job,
				   const struct job_allocation *allocation)
{
	if (!job->seen_nodes)
		return "it has no profile";
	if (job->is_partial)
		return "a recording missed part of the run";
	if (job->launches && !job->has_steps)
		return "its ranks were not recorded";
	if (job->step_nodes > job->seen_nodes)
		return "a node's profile is missing";
	if (allocation->record && job->slurm_steps < allocation->steps)
		return "not all of its steps were recorded";
	return isnan(job->cpu_s) ? "its CPU time is not known" : NULL;
}

static void set_waste(struct job_row *row, double cpu_s, double peak_bytes)
{
	double used_gib_hours = row->wall_s / HOUR_S * peak_bytes / GIB;

	if (!isnan(row->core_hours + cpu_s))
		row->idle_core_hours = fmax(row->core_hours - cpu_s / HOUR_S, 0);
	if (!isnan(row->gib_hours + used_gib_hours))
		row->idle_gib_hours = fmax(row->gib_hours - used_gib_hours, 0);
}

/* If only a job's steps were recorded, only their time counts. */
static void describe_from_profiles(const struct recorded_usage *job, const char *missing,
				   struct job_row *row)
{
	double span_s = job->end_s - job->start_s;

	/* Start times are whole seconds, so a batch script's own run time is more accurate. */
	row->wall_s = job->cpus > 0 || !(span_s > job->longest_s + 1) ? job->longest_s : span_s;
	row->nodes = either(job->nodes, fmax(job->seen_nodes, job->step_nodes));
	row->cpus = either(job->cpus, job->step_nodes > job->seen_nodes ? NAN : job->seen_cpus);
	row->requested_bytes = job->node_bytes;
	row->time_limit_s = job->time_limit_s;
	row->core_hours = row->wall_s / HOUR_S * row->cpus;
	row->gib_hours = row->wall_s / HOUR_S * row->nodes * job->node_bytes / GIB;
	if (missing || isnan(row->core_hours))
		text_set(&row->waste_reason, missing ?: "it has no known request");
	else
		set_waste(row, job->cpu_s, job->peak_bytes);
}

static bool is_stale(const struct recorded_usage *job, const struct job_allocation *allocation)
{
	return allocation->record && isnan(allocation->record->end_s) &&
	       job->end_s > allocation->start_s + allocation->wall_s + STALE_RECORD_S &&
	       !text_is_in(allocation->record->state, NAME_LIST("SUSPENDED"));
}

bool job_record_is_stale(const struct job_attempt *attempt)
{
	if (!attempt->allocation.record || !isnan(attempt->allocation.record->end_s))
		return false;

	struct recorded_usage job = sum_runs(&attempt->runs);

	return is_stale(&job, &attempt->allocation);
}

static void describe_from_accounting(const struct recorded_usage *job, const char *missing,
				     const struct job_allocation *allocation, struct job_row *row)
{
	const struct job_record *record = allocation->record;
	bool is_outdated = is_stale(job, allocation);
	double later_s = is_outdated ? job->end_s - allocation->start_s - allocation->wall_s : 0;
	double accounted_cpu_s = is_outdated ? NAN : allocation->cpu_s;
	double cpu_s = job->cpu_s;

	row->wall_s = allocation->wall_s + later_s;
	row->nodes = record->nodes;
	row->steps = allocation->steps;
	row->cpus = record->cpus;
	row->requested_bytes = record->node_bytes;
	row->time_limit_s = record->time_limit_s;
	row->core_hours = (allocation->core_s + later_s * record->cpus) / HOUR_S;
	row->gib_hours =
		(allocation->byte_s + later_s * record->nodes * record->node_bytes) / HOUR_S / GIB;
	/* A running job's summaries are older than its elapsed time. */
	if (job->is_running)
		cpu_s *= fmax(row->wall_s / fmax(job->end_s - allocation->start_s, 1), 1);
	if (missing && isnan(accounted_cpu_s)) {
		row->waste_reason = alloc_printf(
			"%s, and Slurm %s", missing,
			isnan(record->end_s) ? "gives the CPU time only when a step ends"
					     : "did not gather its CPU time");
		return;
	}
	/* Each of the two can miss work, and neither can invent any. */
	set_waste(row, fmax(cpu_s, accounted_cpu_s),
		  missing ? record->nodes * record->peak_bytes : job->peak_bytes);
	if (missing)
		row->peak_bytes = fmax(row->peak_bytes, record->peak_bytes);
}

double job_describe_usage(const struct job_attempt *attempt, struct job_row *row)
{
	const struct job_allocation *allocation = &attempt->allocation;
	struct recorded_usage job = sum_runs(&attempt->runs);
	const char *missing = what_is_missing(&job, allocation);
	double start_s = allocation->record ? allocation->start_s : job.start_s;

	row->peak_bytes = job.node_peak_bytes;
	row->read_bytes = attempt->runs.count ? job.read_bytes : NAN;
	if (allocation->record)
		describe_from_accounting(&job, missing, allocation, row);
	else
		describe_from_profiles(&job, missing, row);
	if (!isnan(start_s))
		text_set(&row->started_at, UTC_TEXT(start_s));
	return start_s;
}
