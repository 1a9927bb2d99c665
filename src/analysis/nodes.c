/* What each node of the job did. */
#include "analysis/study.h"
#include "base/clock.h"

struct node {
	const struct profile_part *part;
	double cpu_s, bytes[DIRECTIONS];
	struct budget budget;
	ARRAY(double) task_ids;
};

static void add_tasks(const struct study *study, struct node *nodes)
{
	const struct profile *profile = study->profile;

	array_each (thread, &profile->threads) {
		const struct profile_process *process = process_of(profile, thread->id);
		struct node *node = &nodes[process->node];

		if (process->runtime)
			continue;
		node->cpu_s += seconds(thread->counters[COUNTER_CPU_NS]);
		for (int direction = 0; direction < DIRECTIONS; direction++)
			node->bytes[direction] += thread->counters[COUNTER_READ_BYTES + direction];
		budget_add(&node->budget, &study->threads[thread->id].budget, 1);
	}
	array_each (process, &profile->processes) {
		int rank = study->processes[process->id].rank;
		/* A job's script has a task number too. */
		const char *task =
			!process->parent &&
					words_variable(&process->environment, "SLURM_STEP_ID") &&
					!study->processes[process->id].is_launcher
				? words_variable(&process->environment, "SLURM_PROCID")
				: NULL;

		if (rank != NO_RANK || task)
			array_push(&nodes[process->node].task_ids,
				   {rank != NO_RANK ? rank : (double)strtoul(task, NULL, 10)});
	}
}

/* As in 0-3,8. */
static json_t *ranges_of(struct node *node)
{
	const double *ids = node->task_ids.items;
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&text, &size));

	array_sort(&node->task_ids, compare_doubles);
	for (size_t first = 0, last = 0; first < node->task_ids.count; first = ++last) {
		while (last + 1 < node->task_ids.count && ids[last + 1] <= ids[last] + 1)
			last++;
		fprintf(stream, "%s%.0f", first ? "," : "", ids[first]);
		if (ids[last] > ids[first])
			fprintf(stream, "-%.0f", ids[last]);
	}
	fclose(stream);
	array_free(&node->task_ids);
	return json_text(size ? text : NULL);
}

static json_t *row_of(const struct study *study, struct node *node,
		      const struct node_study *traffic)
{
	const struct profile_part *part = node->part;
	double peak = json_number_at(study->fingerprint, "memory.peak_bytes");
	double lead_s = part ? seconds(part->clock_lead_ns) : NAN;
	double files = without_file_bytes(study) ? NAN : 1;
	double links = json_at(study->fingerprint, "links.nodes") ? 1 : NAN;
	json_t *row = json_pack(
		"{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "name",
		json_text(part ? part->node_name : profile_text(study->profile, "node")),
		"task_ids", ranges_of(node), "cpu_s", json_figure(node->cpu_s), "peak_bytes",
		json_count(part && peak >= 0 ? part->node_peak_bytes : peak), "read_bytes",
		json_count(files * node->bytes[OPERATION_READ]), "write_bytes",
		json_count(files * node->bytes[OPERATION_WRITE]), "to_nodes_bytes",
		json_count(links * traffic->to_nodes_bytes), "from_nodes_bytes",
		json_count(links * traffic->from_nodes_bytes), "clock_ahead_s",
		json_figure(lead_s < 0 ? 0 : lead_s), "clock_behind_s",
		json_figure(lead_s > 0 ? 0 : fabs(lead_s)));

	budget_describe(&node->budget, study->blurred, row);
	return row;
}

void describe_nodes(struct study *study)
{
	const struct profile *profile = study->profile;
	AUTO_FREE struct node *nodes = alloc_zeroed(profile->last_node + 1, sizeof(*nodes));
	json_t *rows = json_array(), *names = json_array();
	double most_bytes = NAN;

	array_each (part, &profile->parts)
		nodes[part->node].part = part;
	add_tasks(study, nodes);
	for (int node = 0; node <= profile->last_node; node++) {
		json_t *row = row_of(study, &nodes[node], &study->nodes[node]);

		most_bytes = fmax(most_bytes, json_number_at(row, "peak_bytes"));
		json_array_append(names, json_at(row, "name"));
		json_array_append_new(rows, row);
	}
	legacy_set(study->fingerprint, "per_node", rows);
	if (json_array_size(names))
		legacy_set(study->fingerprint, "nodes", json_incref(names));
	json_decref(names);
	legacy_set(study->fingerprint, "memory.node_peak_bytes", json_count(most_bytes));
	legacy_explain(study->fingerprint, "nodes",
		       profile_absence(profile, "machine") ?: "the kernel does not tell");
}
