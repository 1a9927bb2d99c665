#include "analysis/sections/memory.h"

#include "base/sort.h"
#include "base/text.h"

/* Java and Node take a share of the memory limit as their default heap, and fail if it fills. */
static const struct {
	const char *program;
	double share;
	const char *const *options; /* prefixes of the options that set the heap's size */
} heap_runtimes[] = {
	{"java", 0.25, NAME_LIST("-Xmx", "-XX:MaxHeapSize=", "-XX:MaxRAM")},
	{"node", 0.5, NAME_LIST("--max-old-space-size", "--max_old_space_size")},
};

/* The reuse distance at one address sample, and the time that the sample represents. */
struct weighted_reuse {
	double bytes, weight;
	bool is_lower_bound;
};

typedef ARRAY(struct weighted_reuse) reuse_list;

/* The sampling rate falls as a job goes on, so a later sample represents more time. */
static void weigh_bins(const struct profile *profile, const address_list *addresses,
		       const struct job_budget *budget, double *weights)
{
	array_each (address, addresses)
		weights[address->row->time_ns / profile->bin_ns]++;
	for (int bin = 0; bin < profile->bins; bin++) {
		const double *spent = budget->bins[bin].budget.seconds;

		weights[bin] = (spent[PART_COMPUTE] + spent[PART_MEMORY]) / fmax(weights[bin], 1);
	}
}

static void add_process(const struct profile *profile, const struct own_address *addresses,
			size_t count, const double *weights, reuse_list *reuses)
{
	CLEANUP(reuse_free) struct reuse_model model = addresses_model_reuse(addresses, count);
	double confirmed = model.confirmed_distance * SAMPLED_PAGE_BYTES;

	for (const struct own_address *address = addresses; address < addresses + count;
	     address++) {
		/* Code without memory operands still uses a page of its stack. */
		double bytes = SAMPLED_PAGE_BYTES;

		for (int page = 0; page < ADDRESS_SAMPLE_PAGES; page++)
			bytes = fmax(bytes, address_reuse_bytes(profile, &model, address, page));
		array_push(reuses, {fmin(bytes, confirmed),
				    weights[address->row->time_ns / profile->bin_ns],
				    bytes > confirmed || address_is_unknown(address)});
	}
}

static uint64_t distance_of(const void *reuse)
{
	return sort_key_of(((const struct weighted_reuse *)reuse)->bytes);
}

/* The working set: half of the time goes to data with a reuse distance up to this. */
static struct weighted_reuse median(struct weighted_reuse *reuses, size_t count)
{
	double left = 0, bounded = 0;
	size_t i = 0;

	if (count < FEWEST_ADDRESS_SAMPLES)
		return (struct weighted_reuse){.bytes = NAN};
	sort_by_key(reuses, count, sizeof(*reuses), distance_of);
	for (size_t j = 0; j < count; j++) {
		left += reuses[j].weight / 2;
		bounded += reuses[j].is_lower_bound ? reuses[j].weight : 0;
	}

	/* Then the true median may be any larger, whichever sample happens to be in the middle. */
	bool is_mostly_bounded = bounded > left;

	while (i + 1 < count && (left -= reuses[i].weight) > 0)
		i++;
	reuses[i].is_lower_bound |= is_mostly_bounded;
	return reuses[i];
}

static struct weighted_reuse find_working_sets(const struct profile *profile,
					       const address_list *all,
					       const struct job_budget *budget,
					       struct fingerprint_phase_list *phases)
{
	double weights[PROFILE_MAX_BINS] = {0};
	reuse_list reuses = {0};

	weigh_bins(profile, all, budget, weights);
	array_each (phase, phases) {
		CLEANUP(address_list_free)
		address_list addresses = addresses_between(all, phase->start_s, phase->end_s);
		size_t before = reuses.count;

		for (size_t first = 0, end; first < addresses.count; first = end) {
			end = addresses_end_of_process(&addresses, first);
			if (end - first >= FEWEST_ADDRESS_SAMPLES)
				add_process(profile, addresses.items + first, end - first, weights,
					    &reuses);
		}
		if (reuses.count > before)
			phase->working_set_bytes =
				median(reuses.items + before, reuses.count - before).bytes;
	}

	struct weighted_reuse overall = median(reuses.items, reuses.count);

	array_free(&reuses);
	return overall;
}

static void describe_numa(const struct profile *profile, struct fingerprint *out)
{
	double total = 0;

	array_each (reading, &profile->readings)
		if (!strcmp(reading->source, "numa") && *reading->device)
			total += reading->value;
	array_each (reading, &profile->readings)
		if (!strcmp(reading->source, "numa") && *reading->device && reading->value > 0 &&
		    total > 0)
			array_push(&out->memory.numa.nodes, {.node = strtod(reading->device, NULL),
							     .share = reading->value / total});
	out->memory.numa.local_share = profile_reading(profile, "numa", "", "local_share");

	/* With the memory's placement known, only the probes are missing, which see the CPU. */
	bool has_placement = profile_number(profile, "numa_nodes") > 1 && total > 0;

	fingerprint_explain(out, memory.numa,
			    profile_absence(profile, has_placement ? "probes" : "numa")
				    ?: "the job ended before its NUMA placement was read");
}

static bool has_option(const struct words *arguments, const char *const *options)
{
	words_each (word, arguments)
		for (const char *const *option = options; *option; option++)
			if (text_starts_with(word, *option))
				return true;
	return false;
}

/*
 * The memory limit under which a default heap would hold what the job used. The whole resident set
 * is taken to be heap, which gives the figure a margin.
 */
static double default_heap_limit_bytes(const struct profile *profile)
{
	double limit_bytes = NAN;

	array_each (process, &profile->processes)
		for (size_t i = 0; i < COUNT_OF(heap_runtimes); i++)
			if (process->origin != ORIGIN_FORK && !process->runtime &&
			    !strcmp(process->program, heap_runtimes[i].program) &&
			    !has_option(&process->arguments, heap_runtimes[i].options))
				limit_bytes = fmax(limit_bytes, process->resident_bytes /
									heap_runtimes[i].share);
	return limit_bytes;
}

void describe_memory(const struct attribution *attribution, const address_list *addresses,
		     const struct job_budget *budget, struct fingerprint_phase_list *phases,
		     struct fingerprint *out)
{
	const struct profile *profile = attribution->profile;
	struct weighted_reuse working_set = find_working_sets(profile, addresses, budget, phases);
	const char *reason = attribution->absence ?: budget->ambiguity ?: "no process has enough samples in its own code";

	out->memory.default_heap_limit_bytes = default_heap_limit_bytes(profile);
	fingerprint_explain(out, memory.default_heap_limit_bytes,
			    "no process sizes its heap from the memory limit");
	out->memory.minor_faults = counter_total(profile, COUNTER_MINOR_FAULTS);
	out->memory.major_faults = counter_total(profile, COUNTER_MAJOR_FAULTS);
	out->memory.working_set_bytes = working_set.bytes;
	if (!isnan(working_set.bytes))
		out->memory.working_set_is_lower_bound = flag_of(working_set.is_lower_bound);
	describe_numa(profile, out);
	fingerprint_explain(out, memory.working_set_bytes, reason);
	fingerprint_explain(out, memory.working_set_is_lower_bound, reason);
}
