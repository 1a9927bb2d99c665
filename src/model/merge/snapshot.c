#include "model/merge/snapshot.h"

#include <math.h>
#include <sys/param.h>

#include "base/text.h"
#include "model/folding.h"
#include "model/merge/rows.h"

#define JOB_PATHS 65536
#define JOB_STACK_SAMPLES 262144
#define MOST_STACK_SAMPLES 16384
#define JOB_TIMES 131072
/* No node takes more than this part of each. */
#define FEWEST_SHARES 4
#define FEWEST_PATHS 128
#define FEWEST_STACK_SAMPLES 64
#define FEWEST_BINS 4
#define NODES_PER_STACK_SAMPLE 16
#define NODES_WITH_ADDRESS_SAMPLES 8

struct snapshot_limits snapshot_limits_for(size_t nodes, size_t node)
{
	size_t shares = MAX(nodes, FEWEST_SHARES);

	return (struct snapshot_limits){
		MAX(JOB_PATHS / shares, FEWEST_PATHS),
		MAX(MIN(JOB_STACK_SAMPLES / shares, MOST_STACK_SAMPLES), FEWEST_STACK_SAMPLES),
		JOB_TIMES / shares, node % howmany(shares, NODES_WITH_ADDRESS_SAMPLES) == 0};
}

static void copy_facts(struct profile_writer *writer, const struct profile *profile)
{
	array_each (fact, &profile->facts) {
		if (text_is_in(fact->name,
			       NAME_LIST("trace_events", "lost_trace_events", "read_folded")))
			continue;
		if (isnan(fact->number))
			profile_put_words(writer, fact->name, &fact->words);
		else
			profile_put_number(writer, fact->name, fact->number);
	}
	array_each (absence, &profile->absences)
		profile_put_absence(writer, absence->name, absence->words.bytes);
	array_each (row, &profile->readings)
		profile_put_reading(writer, row->source, row->device, row->metric, row->value);
	if (text_is_in(profile_text(profile, "level"), NAME_LIST("trace")))
		profile_put_text(writer, "level", "default");
}

/* A bin without a value for memory has that of the one before it. */
static void copy_series(struct profile_writer *writer, const struct profile *profile, int joined)
{
	for (int series = 0; series < SERIES_COUNT; series++) {
		double level = NAN;

		for (int first = 0; first < profile->bins; first += joined) {
			double value = NAN;

			for (int bin = first; bin < MIN(first + joined, profile->bins); bin++) {
				double own = profile->series[series][bin];

				level = isnan(own) ? level : own;
				if (series == SERIES_MEMORY)
					value = fmax(value, level);
				else if (!isnan(own))
					value = fmax(value, 0) + own;
			}
			if (!isnan(value))
				profile_put_series(writer, series, first / joined, value);
		}
	}
}

static int bins_to_join(const struct profile *profile, size_t max_times)
{
	int joined = 1;

	while (profile->times.count / joined > max_times &&
	       profile->bins > 2 * joined * (FEWEST_BINS - 1))
		joined *= 2;
	return joined;
}

bool snapshot_write(const char *source, struct snapshot_limits limits, const char *path,
		    struct error *error)
{
	static const struct user self;
	CLEANUP(profile_free) struct profile *profile = folding_read(source, limits.paths, error);
	struct profile_writer *writer = profile ? profile_create(path, path, &self, error) : NULL;

	if (!writer)
		return false;

	int joined = bins_to_join(profile, limits.times);
	struct merge_input input = {.head = profile,
				    .kernel = SAME_KERNEL,
				    .started_ns = profile_started_ns(profile),
				    .keeps_call_tree = true,
				    .max_stack_samples = limits.stack_samples,
				    .max_nodes = limits.stack_samples * NODES_PER_STACK_SAMPLE};
	struct merged_rows rows;

	copy_facts(writer, profile);
	profile_put_number(writer, "bin_ns", profile->bin_ns * joined);
	profile_put_number(writer, "snapshot", true);
	profile_put_number(writer, "omits_address_samples", !limits.keeps_address_samples);
	if (!limits.keeps_address_samples)
		profile->address_samples.count = 0;
	copy_series(writer, profile, joined);
	rows_init(&rows, writer, profile->bin_ns * joined, profile->wall_ns);
	rows_copy_untraced(&rows, profile, &input);
	rows_finish(&rows);

	bool is_written = profile_commit(writer, 0, error);

	profile_close(writer);
	return is_written;
}
