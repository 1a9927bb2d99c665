#include "analysis/sections/nodes.h"

#include "base/clock.h"
#include "base/text.h"

struct node_sums {
	const struct profile_part *part;
	double cpu_s, bytes[DIRECTIONS];
	struct budget budget;
	number_list task_ids;
};

static void add_threads(const struct profile *profile, const struct job_budget *budget,
			struct node_sums *nodes)
{
	array_each (thread, &profile->threads) {
		const struct profile_process *process = process_of(profile, thread->id);
		struct node_sums *node = &nodes[process->node];

		if (process->runtime)
			continue;
		node->cpu_s += seconds(thread->counters[COUNTER_CPU_NS]);
		for (int direction = 0; direction < DIRECTIONS; direction++)
			node->bytes[direction] += thread->counters[COUNTER_READ_BYTES + direction];
		budget_add(&node->budget, &budget->threads[thread->id], 1);
	}
}

static void add_task_ids(const struct profile *profile, const struct process_class *processes,
			 struct node_sums *nodes)
{
	array_each (process, &profile->processes) {
		int rank = processes[process->id].rank;
		/* A batch script has SLURM_PROCID too, but is no task of a step. */
		bool is_task = !process->parent && !processes[process->id].is_launcher &&
			       words_variable(&process->environment, "SLURM_STEP_ID");
		const char *task =
			is_task ? words_variable(&process->environment, "SLURM_PROCID") : NULL;

		if (rank != NO_RANK || task)
			array_push(&nodes[process->node].task_ids,
				   {rank != NO_RANK ? rank : (double)strtoul(task, NULL, 10)});
	}
}

/* As in 0-3,8. NULL for an empty list. Sorts the list. */
static char *ranges_of(number_list *list)
{
	const double *ids = list->items;
	char *text;
	size_t size;

	if (!list->count)
		return NULL;

	FILE *stream = alloc_checked(open_memstream(&text, &size));

	array_sort(list, compare_doubles);
	for (size_t first = 0, last = 0; first < list->count; first = ++last) {
		while (last + 1 < list->count && ids[last + 1] <= ids[last] + 1)
			last++;
		fprintf(stream, "%s%.0f", first ? "," : "", ids[first]);
		if (ids[last] > ids[first])
			fprintf(stream, "-%.0f", ids[last]);
	}
	fclose(stream);
	return text;
}

double describe_nodes(const struct profile *profile, const struct process_class *processes,
		      const struct job_budget *budget, struct uncounted_bytes uncounted,
		      const struct node_traffic *traffic, struct fingerprint *out)
{
	AUTO_FREE struct node_sums *nodes = alloc_zeroed(profile->last_node + 1, sizeof(*nodes));
	double job_peak_bytes = round(memory_peak_bytes(profile));

	array_each (part, &profile->parts)
		nodes[part->node].part = part;
	add_threads(profile, budget, nodes);
	add_task_ids(profile, processes, nodes);
	for (int index = 0; index <= profile->last_node; index++) {
		struct fingerprint_node *row = schema_append(fingerprint_node, &out->per_node);
		struct node_sums *node = &nodes[index];
		const struct profile_part *part = node->part;
		double lead_s = part ? seconds(part->clock_lead_ns) : NAN;

		text_set(&row->name, part ? part->node_name : profile_text(profile, "node"));
		row->task_ids = ranges_of(&node->task_ids);
		row->cpu_s = node->cpu_s;
		row->peak_bytes =
			part && job_peak_bytes >= 0 ? round(part->node_peak_bytes) : job_peak_bytes;
		row->read_bytes = uncounted.files ? NAN : node->bytes[OPERATION_READ];
		row->write_bytes = uncounted.files ? NAN : node->bytes[OPERATION_WRITE];
		row->to_nodes_bytes = traffic ? traffic[index].sent_bytes : NAN;
		row->from_nodes_bytes = traffic ? traffic[index].received_bytes : NAN;
		row->clock_ahead_s = lead_s < 0 ? 0 : lead_s;
		row->clock_behind_s = lead_s > 0 ? 0 : fabs(lead_s);
		row->bound = budget_to_shares(&node->budget, budget->ambiguous, row->budget);
		out->memory.node_peak_bytes = fmax(out->memory.node_peak_bytes, row->peak_bytes);
		if (row->name)
			text_list_add(&out->nodes, row->name);
		array_free(&node->task_ids);
	}
	fingerprint_explain(out, nodes,
			    profile_absence(profile, "machine") ?: "the kernel does not report it");
	return out->memory.node_peak_bytes;
}
