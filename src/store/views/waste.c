#include "store/views/waste.h"

#include "base/text.h"
#include "base/text_index.h"
#include "base/units.h"
#include "store/views/totals.h"

/* The greatest figures among the runs on one node. */
struct node_use {
	double peak_bytes, cpus;
};

struct job_use {
	double start_s, end_s, longest_s, cpu_s;
	double cpus, nodes, node_bytes; /* from a run that knows the whole request */
	struct text_index node_names;	/* numbers the items of `by_node` */
	ARRAY(struct node_use) by_node;
	bool launches, has_steps, is_partial;
	double step_nodes;
};

static void add_run(struct job_use *job, const struct run_summary *run)
{
	const struct run_usage *usage = run->usage;
	size_t number = text_index_add(&job->node_names, run->row.node ?: "");
	struct node_use *node = number < job->by_node.count ? &job->by_node.items[number]
							    : array_push(&job->by_node, {NAN, NAN});
	double start_s = run_start_s(run);

	job->start_s = fmin(job->start_s, start_s);
	job->end_s = fmax(job->end_s, start_s + run->row.wall_s);
	job->longest_s = fmax(job->longest_s, run->row.wall_s);
	job->cpu_s += usage->cpu_s;
	job->node_bytes = fmax(job->node_bytes, usage->requested_bytes);
	job->launches |= usage->launches.is_true;
	job->is_partial |= usage->is_partial.is_true;
	node->peak_bytes = fmax(node->peak_bytes, usage->peak_bytes);
	node->cpus = fmax(node->cpus, usage->requested_cpus);
	if (text_is_in(usage->recorded, NAME_LIST("node"))) {
		job->has_steps = true;
		job->step_nodes = fmax(job->step_nodes, usage->step_nodes);
	} else if (!text_is_in(usage->recorded, NAME_LIST("command"))) {
		job->cpus = fmax(job->cpus, usage->requested_cpus);
		job->nodes = fmax(job->nodes, usage->requested_nodes);
	}
}

static void add_job(struct waste_row *row, const struct runs_of_job *runs)
{
	struct job_use job = {NAN, NAN, .cpus = NAN, .nodes = NAN, .node_bytes = NAN};
	struct node_use all = {0};

	array_each (run, runs)
		add_run(&job, *run);
	array_each (node, &job.by_node) {
		all.peak_bytes += node->peak_bytes;
		all.cpus += node->cpus;
	}

	double seen_nodes = job.by_node.count, span_s = job.end_s - job.start_s;
	/* Start times are whole seconds, so a batch script's own run time is more accurate. */
	double hours =
		(job.cpus > 0 || !(span_s > job.longest_s + 1) ? job.longest_s : span_s) / HOUR_S;
	double core_hours = hours * either(job.cpus, all.cpus);
	double gib_hours = hours * either(job.nodes, seen_nodes) * job.node_bytes / GIB;
	double used_gib_hours = hours * all.peak_bytes / GIB;

	text_index_free(&job.node_names);
	array_free(&job.by_node);
	/* Whatever was not recorded would look idle. */
	if (job.is_partial || (job.launches && !job.has_steps) || job.step_nodes > seen_nodes ||
	    isnan(core_hours + job.cpu_s)) {
		row->unjudged_jobs++;
		return;
	}
	row->jobs++;
	total_add(&row->core_hours, core_hours);
	total_add(&row->idle_core_hours, core_hours - fmin(job.cpu_s / HOUR_S, core_hours));
	total_add(&row->gib_hours, isnan(used_gib_hours) ? NAN : gib_hours);
	total_add(&row->idle_gib_hours,
		  gib_hours - (used_gib_hours > gib_hours ? gib_hours : used_gib_hours));
}

static const struct run_summary *longest_run(const struct runs_of_job *job)
{
	const struct run_summary *longest = *job->items;

	array_each (run, job)
		if ((*run)->row.wall_s > longest->row.wall_s)
			longest = *run;
	return longest;
}

static int compare_rows(const void *first, const void *second)
{
	const struct waste_row *a = first, *b = second;

	return total_order(a->idle_core_hours, b->idle_core_hours)
		       ?: total_order(a->idle_gib_hours, b->idle_gib_hours)
				  ?: ORDER(a->position, b->position);
}

waste_row_list waste_rows(const job_run_groups *jobs, const struct schema_key *grouping)
{
	AUTO_TEXT_INDEX struct text_index groups = {0};
	waste_row_list rows = {0};

	array_each (job, jobs) {
		const char *group = summary_text(longest_run(job), grouping);
		size_t number = text_index_add(&groups, group ?: "");

		if (number >= rows.count)
			array_push(&rows, {group, 0, 0, NAN, NAN, NAN, NAN, number});
		add_job(&rows.items[number], job);
	}
	array_sort(&rows, compare_rows);
	return rows;
}
