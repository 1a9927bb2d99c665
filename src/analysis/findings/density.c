/*
 * Code that fills an array faults at the edge of each page, and code that picks entries of a table
 * faults anywhere in one. Each sample shows that by itself, so it holds however they are thinned.
 */
#include "analysis/findings/density.h"

#include <sys/param.h>

/* An unrolled loop stores this much in a turn. One in eight random addresses is as close. */
#define EDGE_BYTES 256
#define LEAST_EDGE_SHARE 0.5
/* A mapping is sparse if it is so many times as large as what was touched. */
#define MOST_SLACK 1.3
/* With fewer, the lowest and the highest say little about where an array ends. */
#define FEWEST_STORES 20

struct process_extent {
	uint64_t lowest, highest; /* of the stores at the location that faults most */
	int stores;
};

/* 0 if it has none. */
static uint64_t stored_address(const struct profile_address_sample *row)
{
	return row->store.kind || row->pages[0] ? row->store.address : 0;
}

static bool is_at_edge(const struct profile_address_sample *row)
{
	return stored_address(row) && row->stride.bytes <= SAMPLED_PAGE_BYTES &&
	       (row->store.address + EDGE_BYTES) % SAMPLED_PAGE_BYTES < 2UL * EDGE_BYTES;
}

static double edge_share(const struct diagnosis *job, const double *fault_s, const bool *is_judged)
{
	size_t count = job->profile->call_tree.locations.count + 1;
	AUTO_FREE double *all = alloc_zeroed(count, sizeof(*all));
	AUTO_FREE double *at_edge = alloc_zeroed(count, sizeof(*at_edge));
	double all_s = 0, at_edge_s = 0;

	array_each (row, &job->profile->address_samples) {
		if (!is_judged[process_of(job->profile, row->thread)->id])
			continue;
		all[row->location]++;
		at_edge[row->location] += is_at_edge(row);
	}
	for (size_t i = 1; i < count; i++) {
		all_s += fault_s[i];
		at_edge_s += fault_s[i] * at_edge[i] / fmax(all[i], 1);
	}
	return at_edge_s / all_s;
}

static struct process_extent *find_extents(const struct diagnosis *job, const double *fault_s)
{
	const struct profile *profile = job->profile;
	struct process_extent *all = alloc_zeroed(profile->processes.count + 1, sizeof(*all));
	int32_t worst = 1;

	for (int32_t i = 1; i <= (int32_t)profile->call_tree.locations.count; i++)
		if (fault_s[i] > fault_s[worst])
			worst = i;
	array_each (row, &profile->address_samples) {
		struct process_extent *own = &all[process_of(profile, row->thread)->id];
		uint64_t address = stored_address(row);

		if (row->location != worst || !address)
			continue;
		own->lowest = own->stores++ ? MIN(own->lowest, address) : address;
		own->highest = MAX(own->highest, address);
	}
	return all;
}

/* One is larger than its process ever was, or most are larger than the range that is written. */
static bool has_oversized_mappings(const struct diagnosis *job, const double *fault_s,
				   const bool *is_judged)
{
	AUTO_FREE struct process_extent *extents = find_extents(job, fault_s);
	size_t unmappings = 0, beyond_extent = 0;

	array_each (row, &job->profile->address_samples) {
		const struct profile_process *process = process_of(job->profile, row->thread);
		const struct process_extent *own = &extents[process->id];
		double bytes = row->store.address;

		if (!is_paging_sample(row) || row->pages[0] || !is_judged[process->id])
			continue;
		if (bytes > MOST_SLACK * process->resident_bytes)
			return true;
		unmappings++;
		beyond_extent += own->stores >= FEWEST_STORES &&
				 bytes > MOST_SLACK * (own->highest - own->lowest);
	}
	return beyond_extent > unmappings / 2;
}

enum density density_of(const struct diagnosis *job, const double *fault_s, const bool *is_judged)
{
	if (has_oversized_mappings(job, fault_s, is_judged))
		return DENSITY_SPARSE;
	return edge_share(job, fault_s, is_judged) >= LEAST_EDGE_SHARE ? DENSITY_DENSE
								       : DENSITY_UNKNOWN;
}
