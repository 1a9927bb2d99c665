#include "model/merge/facts.h"

#include <math.h>
#include <string.h>

#include "base/peak.h"
#include "base/text.h"
#include "model/hosts.h"

enum merge_rule {
	RULE_SUM,
	RULE_MAX,
	RULE_MIN,
	RULE_FIRST,
	RULE_SUM_OF_NODES, /* of the maximum on each node */
	RULE_COMMON,	   /* missing unless all agree */
};

static const struct {
	enum merge_rule rule;
	const char *const *facts;
} fact_rules[] = {
	{RULE_SUM,
	 NAME_LIST("lost_samples", "lost_events", "lost_threads", "lost_calls", "lost_file_records",
		   "lost_trace_events", "trace_events", "folded_names", "hidden_processes")},
	{RULE_MAX,
	 NAME_LIST("mapped_file_bytes", "interrupt_ns", "end_doubt_ns", "attached", "deployed",
		   "has_script", "is_scripted", "restarts", "job_nodes", "job_cpus", "step_tasks",
		   "time_limit_s", "requested_bytes", "recorder_peak_bytes", "unseen_bytes",
		   "page_bytes", "memory_limit_bytes")},
	{RULE_MIN, NAME_LIST("recorder_budget_bytes", "counts_other_sockets")},
	{RULE_SUM_OF_NODES,
	 NAME_LIST("allocated_cpus", "allocated_cores", "requested_cpus", "requested_gpus")},
	{RULE_FIRST, NAME_LIST("command", "name", "job_name", "partition", "user", "node", "kernel",
			       "vector_bits", "cpus", "cores", "numa_nodes", "memory_bytes",
			       "probes_remedy", "cut_short")},
	{RULE_COMMON,
	 NAME_LIST("scheduler", "job_id", "array_id", "step", "architecture", "cpu_model")},
};

#define MEMORY_FACTS                                                                               \
	NAME_LIST("beyond_peak_bytes", "doubted_bytes", "coinciding_bytes", "runtime_peak_bytes",  \
		  "tmpfs_bytes")

static double combine(enum merge_rule rule, double before, double value)
{
	if (isnan(before) || isnan(value))
		return isnan(before) ? value : before;
	return rule == RULE_SUM	  ? before + value
	       : rule == RULE_MAX ? fmax(before, value)
	       : rule == RULE_MIN ? fmin(before, value)
				  : before;
}

static void merge_number(struct profile_writer *writer, const merge_input_list *inputs,
			 int node_count, const char *fact, enum merge_rule rule)
{
	AUTO_FREE double *by_node = alloc_zeroed(node_count, sizeof(*by_node));
	double whole = NAN;

	array_each (input, inputs) {
		double value = profile_number(input->head, fact), before = by_node[input->node];

		if (rule == RULE_SUM_OF_NODES && !isnan(value))
			value = (by_node[input->node] = fmax(before, value)) - before;
		whole = combine(rule == RULE_SUM_OF_NODES ? RULE_SUM : rule, whole, value);
	}
	if (!isnan(whole))
		profile_put_number(writer, fact, whole);
}

/*
 * Takes the fullest node, where inputs that overlap in time add up. It is unknown unless all inputs
 * have it.
 */
static void merge_memory(struct profile_writer *writer, const merge_input_list *inputs,
			 int node_count, const char *fact)
{
	AUTO_FREE struct peak *peaks = alloc_zeroed(node_count, sizeof(*peaks));
	double most = 0;
	bool is_known = true;

	array_each (input, inputs) {
		double bytes = profile_number(input->head, fact);

		is_known &=
			!isnan(bytes) || isnan(profile_number(input->head, "mapped_file_bytes"));
		peak_add(&peaks[input->node], input->offset_ns,
			 input->offset_ns + input->head->wall_ns + 1.0, fmax(bytes, 0));
	}
	for (int node = 0; node < node_count; node++) {
		most = fmax(most, peak_find(&peaks[node]));
		peak_free(&peaks[node]);
	}
	if (is_known)
		profile_put_number(writer, fact, most);
}

static bool copy_fact(struct profile_writer *writer, const struct merge_input *input,
		      const char *fact)
{
	if (!isnan(profile_number(input->head, fact)))
		profile_put_number(writer, fact, profile_number(input->head, fact));
	else if (profile_text(input->head, fact))
		profile_put_words(writer, fact, profile_words(input->head, fact));
	return profile_text(input->head, fact);
}

static void merge_text(struct profile_writer *writer, const merge_input_list *inputs,
		       const char *fact, enum merge_rule rule)
{
	array_each (input, inputs)
		if (rule == RULE_COMMON && !merge_inputs_agree(input, inputs->items, fact))
			return;
	array_each (input, inputs)
		if (copy_fact(writer, input, fact))
			return;
}

/* The merged profile has the lowest level of any input. */
static void merge_level(struct profile_writer *writer, const merge_input_list *inputs)
{
	const char *level = "trace";
	bool has_probes = true;

	array_each (input, inputs) {
		const char *own = profile_text(input->head, "level");

		has_probes &= !profile_absence(input->head, "probes");
		if (!own || !level)
			level = NULL;
		else if (strcmp(level, "light") != 0 && strcmp(own, "trace") != 0)
			level = own;
	}
	profile_put_text(writer, "mode", has_probes ? "ebpf" : "proc");
	profile_put_text(writer, "level", level);
}

/* A source that is absent from one input is absent from the merged profile. */
static void merge_absences(struct profile_writer *writer, const merge_input_list *inputs)
{
	struct absent_source {
		const struct profile_fact *first;
		const char *first_node;
		size_t count;
	};
	AUTO_TEXT_INDEX struct text_index names = {0};
	ARRAY(struct absent_source) sources = {0};

	array_each (input, inputs) {
		array_each (absence, &input->head->absences) {
			size_t number = text_index_add(&names, absence->name);

			if (number >= sources.count)
				array_push(&sources, {absence, input->node_name, 0});
			sources.items[number].count++;
		}
	}
	array_each (source, &sources) {
		const char *name = source->first->name, *why = source->first->words.bytes ?: "";
		AUTO_FREE char *placed = alloc_printf("on %s, %s", source->first_node, why);

		if (source->count >= inputs->count)
			profile_put_absence(writer, name, why);
		/* A node without a GPU must not hide the GPUs of the others. */
		else if (!text_is_in(name, NAME_LIST("gpu", "rdma", "numa")))
			profile_put_absence(writer, name, placed);
	}
	array_free(&sources);
}

/* The job script's exit status counts. Without a script, the first failed step's does. */
static void merge_outcome(struct profile_writer *writer, const merge_input_list *inputs)
{
	const struct merge_input *decisive = inputs->items;
	bool is_finished = true, has_ended = true;
	double end_ns = 0;

	array_each (input, inputs) {
		double own_ns = profile_number(input->head, "command_ns");

		is_finished &= profile_number(input->head, "finished") > 0;
		has_ended &= profile_number(input->head, "exit_code") >= 0;
		end_ns = fmax(end_ns,
			      input->offset_ns + (own_ns >= 0 ? own_ns : input->head->wall_ns));
		if (!merge_input_is_script(decisive) &&
		    !(profile_number(decisive->head, "exit_code") > 0))
			decisive = input;
	}
	profile_put_number(writer, "finished", is_finished);
	profile_put_number(writer, "command_ns", end_ns);
	if (has_ended || merge_input_is_script(decisive) ||
	    profile_number(decisive->head, "exit_code") > 0) {
		copy_fact(writer, decisive, "exit_code");
		copy_fact(writer, decisive, "signal");
	}
}

/* Each step has a list of its nodes, or at least the number of its tasks. */
static void store_missing_nodes_and_tasks(struct profile_writer *writer,
					  const merge_input_list *inputs)
{
	struct merged_step {
		const char *node_list;
		struct text_index recorded_nodes;
	};
	AUTO_TEXT_INDEX struct text_index step_names = {0}, missing = {0};
	ARRAY(struct merged_step) steps = {0};
	CLEANUP(words_free) struct words names = {0};
	double missing_tasks = 0;

	array_each (input, inputs) {
		if (!merge_input_is_of_step(input))
			continue;

		AUTO_FREE char *name =
			alloc_printf("%s %s", profile_text(input->head, "job_id") ?: "",
				     profile_text(input->head, "step") ?: "");
		size_t number = text_index_add(&step_names, name);

		if (number == steps.count) {
			array_push(&steps,
				   {.node_list = profile_text(input->head, "step_node_list")});
			missing_tasks += fmax(profile_number(input->head, "step_tasks"),
					      profile_number(input->head, "tasks"));
		}
		text_index_add(&steps.items[number].recorded_nodes, input->node_name);
		missing_tasks -= profile_number(input->head, "tasks");
	}
	array_each (step, &steps) {
		CLEANUP(words_free) struct words expected = {0};

		if (step->node_list && !hosts_expand(step->node_list, &expected))
			words_free(&expected);
		words_each (node, &expected) {
			if (text_index_has(&step->recorded_nodes, node) ||
			    text_index_has(&missing, node))
				continue;
			text_index_add(&missing, node);
			words_add(&names, node);
		}
		text_index_free(&step->recorded_nodes);
	}
	profile_put_words(writer, "missing_nodes", &names);
	profile_put_number(writer, "missing_tasks", fmax(missing_tasks, 0));
	profile_put_number(writer, "steps", steps.count);
	array_free(&steps);
}

void facts_merge(struct profile_writer *writer, const merge_input_list *inputs, int node_count)
{
	for (size_t i = 0; i < COUNT_OF(fact_rules); i++) {
		enum merge_rule rule = fact_rules[i].rule;

		for (const char *const *fact = fact_rules[i].facts; *fact; fact++)
			if (rule == RULE_FIRST || rule == RULE_COMMON)
				merge_text(writer, inputs, *fact, rule);
			else
				merge_number(writer, inputs, node_count, *fact, rule);
	}
	for (const char *const *fact = MEMORY_FACTS; *fact; fact++)
		merge_memory(writer, inputs, node_count, *fact);
	merge_absences(writer, inputs);
	merge_level(writer, inputs);
	merge_outcome(writer, inputs);
	store_missing_nodes_and_tasks(writer, inputs);
	profile_put_number(writer, "merged", inputs->count);
	profile_put_text(writer, "whorl_version", WHORL_VERSION);
}

static enum merge_rule rule_of(const struct profile_reading *reading)
{
	if (!strcmp(reading->source, "cache"))
		return RULE_MAX;
	if (text_is_in(reading->metric, NAME_LIST("counted_share", "local_share", "cores")))
		return RULE_MIN;
	return text_is_in(reading->metric,
			  NAME_LIST("peak_memory_bytes", "shared", "resident_bytes", "limit_bytes"))
		       ? RULE_MAX
		       : RULE_SUM;
}

void facts_add_readings(struct merged_readings *readings, const struct profile *profile,
			const char *node, bool is_overlapped)
{
	array_each (reading, &profile->readings) {
		bool is_of_node = text_is_in(reading->source, NAME_LIST("gpu", "rdma", "quota"));
		AUTO_FREE char *device = alloc_printf("%s%s%s", is_of_node ? node : "",
						      is_of_node ? ": " : "", reading->device);

		/*
		 * Energy and RDMA are counted for the whole node, so only the longer recording adds
		 * them.
		 */
		if (!isfinite(reading->value) ||
		    (is_overlapped && text_is_in(reading->source, NAME_LIST("energy", "rdma"))))
			continue;

		AUTO_FREE char *key =
			alloc_printf("%zu %zu %s%s%s", strlen(reading->source), strlen(device),
				     reading->source, device, reading->metric);
		size_t number = text_index_add(&readings->keys, key);

		if (number == readings->rows.count)
			array_push(&readings->rows, {alloc_string(reading->source), TAKE(device),
						     alloc_string(reading->metric), NAN});

		double *merged = &readings->rows.items[number].value;
		double value = combine(rule_of(reading), *merged, reading->value);

		if (isfinite(value))
			*merged = value;
	}
}

void facts_store_readings(struct profile_writer *writer, struct merged_readings *readings)
{
	array_each (row, &readings->rows) {
		profile_put_reading(writer, row->source, row->device, row->metric, row->value);
		free(row->source);
		free(row->device);
		free(row->metric);
	}
	array_free(&readings->rows);
	text_index_free(&readings->keys);
}
