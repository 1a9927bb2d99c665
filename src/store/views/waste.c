/* Who asks for cores and memory, and leaves them idle. */
#include "base/text.h"
#include "base/units.h"
#include "store/views/view.h"

#define USED(run, key) json_number_at((run)->row, USAGE_KEY "." key)
#define IS(run, key) json_is_true(json_at((run)->row, USAGE_KEY "." key))

struct job {
	double from_s, to_s, longest_s, cpu_s;
	double cpus, nodes, node_bytes; /* as a run tells that has the whole request */
	json_t *by_node;
	bool launches, has_steps, is_partial;
	double step_nodes;
};

static void raise_to(json_t *row, const char *key, double value)
{
	site_add(row, key, isnan(value) ? NAN : fmax(value - fmax(json_number_at(row, key), 0), 0));
}

static void add_run(struct job *job, const struct summary *run)
{
	const char *recorded = json_text_at(run->row, USAGE_KEY ".recorded");
	json_t *node = site_row(job->by_node, json_text_at(run->row, "node") ?: "", json_object());
	double wall_s = json_number_at(run->row, "wall_s");

	job->from_s = fmin(job->from_s, site_start_s(run));
	job->to_s = fmax(job->to_s, site_start_s(run) + wall_s);
	job->longest_s = fmax(job->longest_s, wall_s);
	job->cpu_s += USED(run, "cpu_s");
	job->node_bytes = fmax(job->node_bytes, USED(run, "requested_bytes"));
	job->launches |= IS(run, "launches");
	job->is_partial |= IS(run, "is_partial");
	raise_to(node, "peak_bytes", USED(run, "peak_bytes"));
	raise_to(node, "cpus", USED(run, "requested_cpus"));
	if (text_is_in(recorded, NAME_LIST("node"))) {
		job->has_steps = true;
		job->step_nodes = fmax(job->step_nodes, USED(run, "step_nodes"));
	} else if (!text_is_in(recorded, NAME_LIST("command"))) {
		job->cpus = fmax(job->cpus, USED(run, "requested_cpus"));
		job->nodes = fmax(job->nodes, USED(run, "requested_nodes"));
	}
}

static double sum_over_nodes(const struct job *job, const char *key)
{
	const char *name;
	json_t *node;
	double sum = 0;

	json_object_foreach (job->by_node, name, node)
		sum += json_number_at(node, key);
	return sum;
}

static void add_job(json_t *row, const struct summary *runs, size_t count)
{
	struct job job = {
		NAN, NAN, .cpus = NAN, .nodes = NAN, .node_bytes = NAN, .by_node = json_object()};

	for (size_t i = 0; i < count; i++)
		add_run(&job, &runs[i]);

	double seen_nodes = json_object_size(job.by_node);
	/* Starts are known to the second, so a script's own length is better where there is one. */
	double hours = (job.cpus > 0 || !(job.to_s - job.from_s > job.longest_s + 1)
				? job.longest_s
				: job.to_s - job.from_s) /
		       HOUR_S;
	double core_hours = hours * either(job.cpus, sum_over_nodes(&job, "cpus"));
	double gib_hours = hours * either(job.nodes, seen_nodes) * job.node_bytes / GIB;
	double used_gib_hours = hours * sum_over_nodes(&job, "peak_bytes") / GIB;
	/* What was not recorded would pass for idle. */
	bool is_judged = !job.is_partial && (!job.launches || job.has_steps) &&
			 job.step_nodes <= seen_nodes && core_hours + job.cpu_s >= 0;

	json_decref(job.by_node);
	site_add(row, "jobs", is_judged);
	site_add(row, "unjudged_jobs", !is_judged);
	if (!is_judged)
		return;
	site_add(row, "core_hours", core_hours);
	site_add(row, "idle_core_hours", core_hours - fmin(job.cpu_s / HOUR_S, core_hours));
	site_add(row, "gib_hours", isnan(used_gib_hours) ? NAN : gib_hours);
	site_add(row, "idle_gib_hours",
		 gib_hours - (used_gib_hours > gib_hours ? gib_hours : used_gib_hours));
}

static const struct summary *longest_of(const struct summary *runs, size_t count)
{
	const struct summary *longest = runs;

	for (size_t i = 1; i < count; i++)
		if (json_number_at(runs[i].row, "wall_s") > json_number_at(longest->row, "wall_s"))
			longest = &runs[i];
	return longest;
}

static json_t *waste_rows(const summary_list *runs, const char *grouping)
{
	json_t *rows = json_object(), *row;
	const char *key;

	for (size_t first = 0, size; first < runs->count; first += size) {
		const struct summary *run = &runs->items[first];

		size = site_job_size(runs, run);

		const char *name = json_text_at(longest_of(run, size)->row, grouping);

		add_job(site_row(rows, name ?: "", json_pack("{s:o}", grouping, json_text(name))),
			run, size);
	}
	json_object_foreach (rows, key, row) {
		site_add(row, "idle_core_share",
			 json_number_at(row, "idle_core_hours") /
				 json_number_at(row, "core_hours"));
		site_add(row, "idle_memory_share",
			 json_number_at(row, "idle_gib_hours") / json_number_at(row, "gib_hours"));
	}
	return site_ranking(rows, "idle_core_hours", "idle_gib_hours");
}

const struct site_view waste_view = {
	.name = "waste",
	.explanation = "What jobs asked for, and how much of it stood idle. Memory counts as used "
		       "up to its peak. A job is left out if its request is unknown, or a node "
		       "or an end of its recording is missing. One with only steps recorded counts "
		       "for their time.",
	.when_empty = "No run matches.",
	.columns = (const struct site_column[]){{"", ""},
						{"jobs", "jobs"},
						{"unjudged_jobs", "left out"},
						{"core_hours", "core-h"},
						{"idle_core_hours", "idle"},
						{"idle_core_share", ""},
						{"gib_hours", "GiB-h"},
						{"idle_gib_hours", "idle"},
						{"idle_memory_share", ""},
						{0}},
	.rows = waste_rows,
};
