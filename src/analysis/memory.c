/* How much of its memory a process keeps using, and where that lies. */
#include <string.h>

#include "analysis/touches.h"

struct reach {
	double bytes, weight;
	bool is_lower_bound;
};

typedef ARRAY(struct reach) reach_list;

/* Sampling slows down, so a late touch stands for more time than an early one. */
static void weigh_touches(const struct study *study, double *weights)
{
	const struct profile *profile = study->profile;
	touch_list touches = touches_between(study, 0, INFINITY);

	array_each (touch, &touches)
		weights[touch->row->time_ns / profile->bin_ns]++;
	for (int bin = 0; bin < profile->bins; bin++) {
		const double *spent = study->bins[bin].budget.seconds;

		weights[bin] = (spent[PART_COMPUTE] + spent[PART_MEMORY]) / fmax(weights[bin], 1);
	}
	array_free(&touches);
}

static void add_process(const struct study *study, const struct own_touch *touches, size_t count,
			const double *weights, reach_list *reaches)
{
	CLEANUP(locality_free) struct locality locality = touches_locality(touches, count);
	double proven = locality.proven_reach * TOUCH_PAGE_BYTES;

	for (const struct own_touch *touch = touches; touch < touches + count; touch++) {
		double bytes = TOUCH_PAGE_BYTES; /* code without operands still has its stack */

		for (int page = 0; page < TOUCH_PAGES; page++)
			bytes = fmax(bytes, touch_reach(study, &locality, touch, page));
		array_push(reaches, {fmin(bytes, proven),
				     weights[touch->row->time_ns / study->profile->bin_ns],
				     bytes > proven || touch_is_blind(touch)});
	}
}

static int compare_reaches(const void *a, const void *b)
{
	return ORDER(((const struct reach *)a)->bytes, ((const struct reach *)b)->bytes);
}

/* Half of the time goes to data within this. */
static struct reach median(struct reach *reaches, size_t count)
{
	double left = 0, bounded = 0;
	size_t i = 0;

	if (count < FEWEST_TOUCHES)
		return (struct reach){.bytes = NAN};
	qsort(reaches, count, sizeof(*reaches), compare_reaches);
	for (size_t j = 0; j < count; j++) {
		left += reaches[j].weight / 2;
		bounded += reaches[j].is_lower_bound ? reaches[j].weight : 0;
	}

	/* Then the median may lie anywhere above, whichever touch happens to be in the middle. */
	bool is_mostly_bounded = bounded > left;

	while (i + 1 < count && (left -= reaches[i].weight) > 0)
		i++;
	reaches[i].is_lower_bound |= is_mostly_bounded;
	return reaches[i];
}

static void describe_working_sets(const struct study *study)
{
	double weights[PROFILE_MAX_BINS] = {0};
	reach_list reaches = {0};
	json_t *phase;
	size_t index;

	weigh_touches(study, weights);
	json_array_foreach (json_at(study->fingerprint, "phases"), index, phase) {
		touch_list touches = touches_between(study, json_number_at(phase, "start_s"),
						     json_number_at(phase, "end_s"));
		size_t before = reaches.count;

		for (size_t first = 0, end; first < touches.count; first = end) {
			end = touches_end_of_process(&touches, first);
			if (end - first >= FEWEST_TOUCHES)
				add_process(study, touches.items + first, end - first, weights,
					    &reaches);
		}
		if (reaches.count > before)
			json_object_set_new(
				phase, "working_set_bytes",
				json_count(median(reaches.items + before, reaches.count - before)
						   .bytes));
		array_free(&touches);
	}

	struct reach overall = median(reaches.items, reaches.count);

	legacy_set(study->fingerprint, "memory.working_set_bytes", json_count(overall.bytes));
	if (!isnan(overall.bytes))
		legacy_set(study->fingerprint, "memory.working_set_is_lower_bound",
			   json_boolean(overall.is_lower_bound));
	array_free(&reaches);
}

static void describe_numa(const struct profile *profile, json_t *fingerprint)
{
	double nodes = profile_number(profile, "numa_nodes"), total = 0;
	AUTO_JSON json_t *rows = json_array();

	array_each (reading, &profile->readings)
		if (!strcmp(reading->source, "numa") && *reading->device)
			total += reading->value;
	array_each (reading, &profile->readings)
		if (!strcmp(reading->source, "numa") && *reading->device && reading->value > 0)
			json_array_append_new(
				rows, json_pack("{s:o, s:o}", "node",
						json_count(strtod(reading->device, NULL)), "share",
						json_figure(reading->value / total)));
	if (total > 0)
		legacy_set(fingerprint, "memory.numa.nodes", json_incref(rows));
	legacy_set(fingerprint, "memory.numa.local_share",
		   json_figure(profile_reading(profile, "numa", "", "local_share")));
	legacy_explain(fingerprint, "memory.numa",
		       (nodes > 1 && total > 0 ? profile_absence(profile, "probes")
					       : profile_absence(profile, "numa"))
			       ?: "the job ended before its placement was read");
}

void describe_memory(struct study *study)
{
	const struct profile *profile = study->profile;
	json_t *fingerprint = study->fingerprint;

	legacy_set(fingerprint, "memory.minor_faults",
		   json_count(counter_total(study, COUNTER_MINOR_FAULTS)));
	legacy_set(fingerprint, "memory.major_faults",
		   json_count(counter_total(study, COUNTER_MAJOR_FAULTS)));
	describe_working_sets(study);
	describe_numa(profile, fingerprint);
	legacy_explain(fingerprint, "memory", study->without_samples ?: study->blur_reason);
	legacy_explain(fingerprint, "memory", "too few samples fell in any one process's own code");
}
