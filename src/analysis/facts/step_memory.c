#include "analysis/facts/step_memory.h"

#include <sys/param.h>

#include "base/peak.h"

/* The recorder notes the job's memory up to this long after the job held it. */
#define READING_LAG_NS 250000000

/* A fork group, or one process if the profile has no peak for its group. */
struct memory_holder {
	size_t step;
	int64_t start_ns, end_ns;
	struct memory_range peak;
};

typedef ARRAY(struct memory_holder) holder_list;

static int compare_steps(const void *first, const void *second)
{
	const struct memory_holder *a = first, *b = second;

	return ORDER(a->step, b->step);
}

/* A resident size includes mapped files, of which the profile has only the job's maximum. */
static struct memory_range peak_of(const struct profile_process *row, double mapped_file_bytes)
{
	if (row->group_peak.most_bytes)
		return (struct memory_range){row->group_peak.least_bytes,
					     row->group_peak.most_bytes};
	return (struct memory_range){fmax(row->resident_bytes - mapped_file_bytes, 0),
				     row->resident_bytes};
}

static holder_list find_holders(const struct profile *profile, const struct command_steps *steps)
{
	size_t ids = profile->processes.count + 1;
	/* By process id: one more than the index of its fork group. */
	AUTO_FREE size_t *groups = alloc_zeroed(ids, sizeof(*groups));
	double mapped_file_bytes = profile_number(profile, "mapped_file_bytes");
	holder_list holders = {alloc_zeroed(ids, sizeof(*holders.items)), .capacity = ids};

	array_each (row, &profile->processes) {
		size_t step = steps->of_process[row->id], group = groups[row->parent];
		int64_t end_ns = process_end_ns(profile, row);

		if (row->runtime)
			continue;
		if (group && !row->group_peak.most_bytes && row->origin != ORIGIN_EXEC &&
		    holders.items[group - 1].step == step) {
			groups[row->id] = group;
			holders.items[group - 1].end_ns =
				MAX(holders.items[group - 1].end_ns, end_ns);
			continue;
		}
		array_push(&holders,
			   {step, row->start_ns, end_ns, peak_of(row, mapped_file_bytes)});
		groups[row->id] = row->group_peak.most_bytes ? holders.count : 0;
	}
	array_sort(&holders, compare_steps);
	return holders;
}

static int bin_at(const struct profile *profile, int64_t time_ns)
{
	return MAX(MIN(time_ns / profile->bin_ns, profile->bins - 1), 0);
}

/* Adds the most that it can have held to each bin in which that may show. */
static void add_to_bins(const struct profile *profile, const struct memory_holder *holder,
			double *bins)
{
	int last = bin_at(profile, holder->end_ns + READING_LAG_NS);

	for (int bin = bin_at(profile, holder->start_ns - READING_LAG_NS); bin <= last; bin++)
		bins[bin] += holder->peak.most;
}

static struct memory_range bound_step(const struct profile *profile,
				      const struct memory_holder *holders, size_t count,
				      const double *all_most)
{
	CLEANUP(peak_free) struct peak sum = {0};
	double own_most[PROFILE_MAX_BINS] = {0}, job_bytes = NAN, beyond_others = 0;
	struct memory_range range = {0};

	for (const struct memory_holder *holder = holders; holder < holders + count; holder++) {
		range.least = fmax(range.least, holder->peak.least);
		peak_add(&sum, holder->start_ns, MAX(holder->end_ns, holder->start_ns + 1),
			 holder->peak.most);
		add_to_bins(profile, holder, own_most);
	}
	for (int bin = 0; bin < profile->bins; bin++) {
		double bytes = profile->series[SERIES_MEMORY][bin];

		if (!own_most[bin])
			continue;
		job_bytes = fmax(job_bytes, bytes);
		beyond_others = fmax(beyond_others, bytes - (all_most[bin] - own_most[bin]));
	}
	range.most = fmax(fmin(peak_find(&sum), job_bytes), range.least);
	range.least = fmin(fmax(range.least, beyond_others), range.most);
	return range;
}

struct memory_range *step_memory_find(const struct profile *profile,
				      const struct command_steps *steps)
{
	struct memory_range *ranges = alloc_zeroed(steps->list.count + 1, sizeof(*ranges));
	holder_list holders = find_holders(profile, steps);
	double all_most[PROFILE_MAX_BINS] = {0};

	for (size_t i = 0; i < steps->list.count; i++)
		ranges[i].most = INFINITY;
	array_each (holder, &holders)
		add_to_bins(profile, holder, all_most);
	for (size_t first = 0, end = 0; first < holders.count; first = end) {
		size_t step = holders.items[first].step;

		while (end < holders.count && holders.items[end].step == step)
			end++;
		ranges[step] = bound_step(profile, holders.items + first, end - first, all_most);
	}
	array_free(&holders);
	return ranges;
}
