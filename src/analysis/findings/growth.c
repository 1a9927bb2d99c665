#include "analysis/findings/growth.h"

#include "analysis/findings/losses.h"
#include "base/clock.h"
#include "base/units.h"

/* The first of these periods is left to start-up. The rest must each grow by about as much. */
#define PERIODS 5
#define STEADY_FACTOR 2
/* A process frees its memory before it has ended. */
#define EARLIEST_PEAK 0.85
#define LEAST_GROWN_BYTES (32 * MIB)
#define LEAST_GROWN_SHARE 0.1
/* Memory that falls below this share of its earlier peak was not being kept. */
#define KEPT_SHARE 0.6
#define FILLING_SHARE 0.5
#define PASSED_FACTOR 1.2

static void find_toucher(const struct diagnosis *job, double from_s, struct growth *growth)
{
	LOSSES(faults, job);

	array_each (sample, &job->profile->call_tree.samples)
		if (sample->state == TIME_SAMPLED && sample->call == CALL_FAULT &&
		    seconds(sample->from_ns) >= from_s && seconds(sample->from_ns) <= growth->end_s)
			losses_add_sample(&faults, sample);
	growth->is_filling = losses_wall_s(&faults) >= FILLING_SHARE * (growth->end_s - from_s);
	growth->path = losses_worst_path(&faults);
}

/* `peaks` has the highest level so far, at the end of each period. */
static bool is_steady(const double *peaks)
{
	double grown = peaks[PERIODS - 1] - peaks[0], mean = grown / (PERIODS - 1);

	for (int i = 1; i < PERIODS; i++)
		if (peaks[i] - peaks[i - 1] < mean / STEADY_FACTOR ||
		    peaks[i] - peaks[i - 1] > mean * STEADY_FACTOR)
			return false;
	return grown >= LEAST_GROWN_BYTES && grown >= LEAST_GROWN_SHARE * peaks[PERIODS - 1];
}

struct growth growth_find(const struct diagnosis *job, double end_s)
{
	const struct profile *profile = job->profile;
	const double *levels = profile->series[SERIES_MEMORY];
	struct growth growth = {.bytes_per_s = NAN};
	double peaks[PERIODS] = {0}, peak = 0;
	int bins = 0, nodes = profile->last_node + 1;

	for (int bin = 0; bin < profile->bins && bin_start_s(profile, bin) <= end_s; bin++) {
		if (levels[bin] > peak) {
			peak = levels[bin];
			bins = bin + 1;
		}
	}
	growth.bytes = peak / nodes;
	growth.end_s = bin_start_s(profile, bins);
	if (bins < 2 * PERIODS || growth.end_s < EARLIEST_PEAK * end_s)
		return growth;
	peak = 0;
	for (int bin = 0; bin < bins; bin++) {
		int period = bin * PERIODS / bins;

		if (period && levels[bin] < KEPT_SHARE * peaks[period - 1])
			return growth;
		peaks[period] = peak = fmax(peak, levels[bin]);
	}
	if (!is_steady(peaks))
		return growth;

	double from_s = growth.end_s / PERIODS;

	growth.bytes_per_s = (peak - peaks[0]) / (growth.end_s - from_s) / nodes;
	find_toucher(job, from_s, &growth);
	return growth;
}

struct memory_ceiling memory_ceiling_of(const struct profile *profile)
{
	const struct memory_ceiling limits[] = {
		{profile_number(profile, "requested_bytes"), "the job's request"},
		{profile_number(profile, "memory_limit_bytes"), "its cgroup's limit"},
	};
	struct memory_ceiling lowest = {profile_number(profile, "memory_bytes"),
					"the node's memory"};
	double peak_bytes = memory_peak_bytes(profile) / (profile->last_node + 1);

	/* A limit that the job far exceeded is not enforced, or holds for only a part of it. */
	for (size_t i = 0; i < COUNT_OF(limits); i++)
		if (limits[i].bytes >= fmax(peak_bytes / PASSED_FACTOR, 0) &&
		    !(lowest.bytes <= limits[i].bytes))
			lowest = limits[i];
	return lowest;
}
