#include "model/merge/merge.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "model/merge/clocks.h"
#include "model/merge/facts.h"
#include "model/merge/rows.h"

#define MIN_BINS 16
#define MAX_THREAD_BINS 262144
/* A process's address samples cannot be thinned, so beyond this only some inputs keep theirs. */
#define MAX_ADDRESS_SAMPLES 262144
#define MAX_SPAN_NS (3650LL * 86400 * SECOND_NS)
/* Steps that touched would seem to have held their memory at the same time. */
#define STEP_GAP_NS 1000

struct merging {
	merge_input_list *inputs;
	const struct deployed_job *deployed;
	int node_count;
	struct merged_rows rows;
	struct merged_readings readings;
	double series[SERIES_COUNT][PROFILE_MAX_BINS];
	double (*node_memory)[PROFILE_MAX_BINS], script_memory[PROFILE_MAX_BINS];
	ARRAY(struct profile_part) parts;
};

/* A script's node comes first, and gives the clock. */
static int compare_inputs(const void *first, const void *second)
{
	const struct merge_input *a = first, *b = second;

	return ORDER(merge_input_is_script(b), merge_input_is_script(a)) ?: strverscmp(a->node_name, b->node_name) ?: ORDER(a->started_ns, b->started_ns);
}

static bool encloses(const struct merge_input *outer, const struct merge_input *inner)
{
	return outer != inner && outer->started_ns <= inner->started_ns &&
	       inner->started_ns - outer->started_ns < outer->head->wall_ns &&
	       !strcmp(outer->node_name, inner->node_name);
}

static bool runs_beside_step(const struct merge_input *input, const merge_input_list *inputs)
{
	for (const struct merge_input *other = input;
	     other > inputs->items && !strcmp(other[-1].node_name, input->node_name); other--)
		if (!merge_input_is_script(other - 1) && encloses(other - 1, input))
			return true;
	return false;
}

static bool is_enclosed(const struct merge_input *input, const merge_input_list *inputs)
{
	return encloses(inputs->items, input) || runs_beside_step(input, inputs);
}

/* A nested recording runs_concurrently nothing, since the enclosing one has all of its records. */
static bool adds_anything(const struct merge_input *input, const void *context)
{
	const merge_input_list *inputs = context;

	if (input > inputs->items && !compare_inputs(input - 1, input))
		return false;
	return !(profile_number(input->head, "nested") > 0) || !is_enclosed(input, inputs);
}

static int number_nodes(merge_input_list *inputs)
{
	AUTO_TEXT_INDEX struct text_index nodes = {0}, kernels = {0};

	array_each (input, inputs) {
		input->node = text_index_add(&nodes, input->node_name);
		input->kernel = text_index_add(&kernels, profile_text(input->head, "boot_id")
								 ?: input->node_name);
	}
	return nodes.count;
}

static void choose_address_samples(merge_input_list *inputs)
{
	double all = 0, seen = 0, kept = 0;

	array_each (input, inputs)
		all += input->address_samples;
	array_each (input, inputs) {
		input->keeps_address_samples =
			kept <= seen * MAX_ADDRESS_SAMPLES / fmax(all, 1) &&
			!(profile_number(input->head, "omits_address_samples") > 0);
		seen += input->address_samples;
		kept += input->keeps_address_samples ? input->address_samples : 0;
	}
}

static int compare_sample_counts(const void *a, const void *b)
{
	return ORDER((*(struct merge_input *const *)a)->stack_samples,
		     (*(struct merge_input *const *)b)->stack_samples);
}

/*
 * Each input gets an equal part of the samples, and what a small one leaves goes to the others.
 * The first inputs bring the nodes that all have in common, so they may take half of the nodes.
 * Call stacks of only some inputs would pass for the whole job's, so then none are kept.
 */
static void share_stack_limits(merge_input_list *inputs, struct stack_limits limits)
{
	ARRAY(struct merge_input *) by_size = {0};
	size_t left = inputs->count;
	bool is_whole = true;

	array_each (input, inputs) {
		array_push(&by_size, {input});
		input->max_nodes =
			(limits.nodes + limits.nodes * by_size.count / inputs->count) / 2;
		is_whole &= !profile_absence(input->head, "call_tree");
	}
	array_sort(&by_size, compare_sample_counts);
	array_each (each, &by_size) {
		struct merge_input *input = *each;

		input->keeps_call_tree = is_whole;
		input->max_stack_samples = limits.samples / left--;
		limits.samples -= MIN(input->max_stack_samples, (size_t)input->stack_samples);
	}
	array_free(&by_size);
}

static int compare_offsets(const void *a, const void *b)
{
	return ORDER((*(struct merge_input *const *)a)->offset_ns,
		     (*(struct merge_input *const *)b)->offset_ns);
}

/*
 * Between the steps of a deployed job, only whorl and the launcher run. So each step is moved up to
 * the end of the one before it. Returns the end of the last.
 */
static int64_t close_gaps(merge_input_list *inputs)
{
	ARRAY(struct merge_input *) by_start = {0};
	int64_t end_ns = 0, removed_ns = 0;

	array_each (input, inputs)
		array_push(&by_start, {input});
	array_sort(&by_start, compare_offsets);
	array_each (each, &by_start) {
		struct merge_input *input = *each;

		removed_ns = MAX(removed_ns, input->offset_ns - end_ns - STEP_GAP_NS);
		input->offset_ns -= removed_ns;
		end_ns = MAX(end_ns, input->offset_ns + input->head->wall_ns);
	}
	array_free(&by_start);
	return end_ns;
}

static bool choose_time_bins(struct merging *merging, struct profile_writer *writer,
			     struct error *error)
{
	const struct merge_input *first = merging->inputs->items;
	int64_t wall_ns = 0, bin_ns = 1, bins = PROFILE_MAX_BINS;
	double threads = 0;

	array_each (input, merging->inputs)
		if (input->started_ns - input->clock_lead_ns <
		    first->started_ns - first->clock_lead_ns)
			first = input;
	array_each (input, merging->inputs) {
		input->offset_ns = input->started_ns - first->started_ns -
				   (input->clock_lead_ns - first->clock_lead_ns);
		if ((double)input->offset_ns + input->head->wall_ns > MAX_SPAN_NS) {
			error_set(error, "cannot merge '%s' with '%s': they are years apart",
				  input->path, first->path);
			return error_remedy(error, "Name the profiles of one job.");
		}
		wall_ns = MAX(wall_ns, input->offset_ns + input->head->wall_ns);
		bin_ns = MAX(bin_ns, input->head->bin_ns);
		threads += MIN(input->threads, MAX_THREAD_BINS / PROFILE_MAX_BINS);
	}
	if (merging->deployed)
		wall_ns = close_gaps(merging->inputs);
	while (bins > MIN_BINS && bins * threads > MAX_THREAD_BINS)
		bins /= 2;
	while (wall_ns / bin_ns >= bins)
		bin_ns *= 2;

	int64_t started_ns = first->started_ns - first->clock_lead_ns;

	profile_put_start(writer, started_ns);
	profile_put_number(writer, "wall_ns", wall_ns);
	profile_put_number(writer, "bin_ns", bin_ns);
	rows_init(&merging->rows, writer, bin_ns, wall_ns);
	return true;
}

/*
 * A bin without a value for memory takes the previous one, since memory is stored only when it
 * changes.
 */
static void add_series(struct merging *merging, const struct merge_input *input,
		       const struct profile *profile)
{
	double memory[PROFILE_MAX_BINS] = {0}, level = 0;

	for (int from = 0; from < profile->bins; from++) {
		int bin = rows_bin(&merging->rows, input, profile, from);

		for (int series = SERIES_MEMORY + 1; series < SERIES_COUNT; series++)
			merging->series[series][bin] += fmax(profile->series[series][from], 0);
		level = profile->series[SERIES_MEMORY][from] >= 0
				? profile->series[SERIES_MEMORY][from]
				: level;
		memory[bin] = fmax(memory[bin], level);
	}

	bool runs_concurrently = runs_beside_step(input, merging->inputs);

	for (int bin = 0; bin < PROFILE_MAX_BINS; bin++) {
		double *node = &merging->node_memory[input->node][bin], before = *node;
		double beside = input->node ? 0 : merging->script_memory[bin];

		/* Steps that follow one another may share a bin, and did not share the memory. */
		*node = runs_concurrently ? before + memory[bin]
					  : fmax(before, beside + memory[bin]);
		merging->series[SERIES_MEMORY][bin] += *node - before;
	}
	if (input == merging->inputs->items && merge_input_is_script(input))
		memcpy(merging->script_memory, memory, sizeof(memory));
}

static bool add_input(struct merging *merging, const struct merge_input *input, struct error *error)
{
	CLEANUP(trace_close)
	struct trace *trace = trace_open(input->path, input->keeps_address_samples, error);

	if (!trace)
		return false;
	array_push(&merging->parts, {.node_name = (char *)input->node_name,
				     .step = (char *)profile_text(input->head, "step"),
				     .node = input->node,
				     .kernel = input->kernel,
				     .first_process = merging->rows.processes + 1,
				     .first_name = merging->rows.names + 1,
				     .clock_lead_ns = input->clock_lead_ns,
				     .has_address_samples = input->keeps_address_samples});
	facts_add_readings(&merging->readings, trace_profile(trace), input->node_name,
			   is_enclosed(input, merging->inputs));
	add_series(merging, input, trace_profile(trace));
	return rows_copy(&merging->rows, trace, input, error);
}

static void store_sums(struct merging *merging, struct profile_writer *writer)
{
	for (int series = 0; series < SERIES_COUNT; series++)
		for (int bin = 0; bin <= merging->rows.wall_ns / merging->rows.bin_ns; bin++)
			profile_put_series(writer, series, bin, merging->series[series][bin]);
	array_each (part, &merging->parts) {
		for (int bin = 0; bin < PROFILE_MAX_BINS; bin++)
			part->node_peak_bytes =
				fmax(part->node_peak_bytes, merging->node_memory[part->node][bin]);
		profile_put_part(writer, part - merging->parts.items + 1, part);
	}
	facts_store_readings(writer, &merging->readings);
	facts_merge(writer, merging->inputs, merging->node_count);
}

/* A request that the scheduler reported is kept, since that is the one that it enforced. */
static void store_request(const merge_input_list *inputs, const char *fact, double amount,
			  struct profile_writer *writer)
{
	array_each (input, inputs)
		if (!isnan(profile_number(input->head, fact)))
			return;
	if (amount > 0)
		profile_put_number(writer, fact, amount);
}

static void store_deployed(const struct merging *merging, struct profile_writer *writer)
{
	const struct deployed_job *job = merging->deployed;

	profile_put_number(writer, "deployed", 1);
	if (job->name)
		profile_put_text(writer, "job_name", job->name);
	if (job->command.size)
		profile_put_words(writer, "command", &job->command);
	store_request(merging->inputs, "requested_bytes", job->memory_bytes, writer);
	store_request(merging->inputs, "time_limit_s", job->time_limit_s, writer);
}

static bool write_merged(struct merging *merging, struct profile_writer *writer,
			 struct error *error)
{
	bool is_sound = choose_time_bins(merging, writer, error);

	if (!is_sound)
		return false;
	array_each (input, merging->inputs)
		is_sound = is_sound && add_input(merging, input, error);
	rows_finish(&merging->rows);
	store_sums(merging, writer);
	if (merging->deployed)
		store_deployed(merging, writer);
	return is_sound && profile_commit(writer, 0, error);
}

bool merge_profiles(merge_input_list *inputs, const struct deployed_job *deployed,
		    struct stack_limits limits, const char *path, const char *name,
		    struct error *error)
{
	static const struct user self;

	array_each (input, inputs) {
		if (input->is_shrunk)
			return error_set(error,
					 "cannot merge '%s', which was shrunk to its fingerprint",
					 input->path);
		if (!merge_input_is_merged(input))
			continue;
		error_set(error, "cannot merge '%s', which is merged already", input->path);
		return error_remedy(error, "Name the profiles that it was made from.");
	}
	array_sort(inputs, compare_inputs);
	merge_inputs_keep_if(inputs, adds_anything, inputs);

	struct merging merging = {
		.inputs = inputs, .deployed = deployed, .node_count = number_nodes(inputs)};
	struct profile_writer *writer = profile_create(path, name, &self, error);

	merging.node_memory = alloc_zeroed(merging.node_count, sizeof(*merging.node_memory));
	clocks_compare(inputs, merging.node_count);
	choose_address_samples(inputs);
	share_stack_limits(inputs, limits);

	bool is_done = writer && write_merged(&merging, writer, error);

	profile_close(writer);
	free(merging.node_memory);
	array_free(&merging.parts);
	return is_done;
}
