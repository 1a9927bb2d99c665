#include "analysis/findings/files/rule.h"
#include "base/units.h"

#define FEWEST_SYNCS 100
#define FEWEST_EXPENSIVE_SYNCS 20
/* A sync of more is mostly the writing, which has to be done some time. */
#define MOST_BYTES_PER_SYNC MIB
#define MOST_WRITES_PER_SYNC 16

/* A sync is a request to storage for what was written since the last, and forbids buffering. */
static void attribute_syncs(struct used_file *file, struct io_cost *cost)
{
	double size = ratio(file->total.moved[OPERATION_WRITE].with[PATTERN_ANY].bytes,
			    usage_calls(&file->total, OPERATION_SYNC));

	array_each (access, &file->accesses) {
		struct io_load syncs = access->unattributed[OPERATION_SYNC];
		struct io_load requests = {syncs.calls, syncs.calls * size, 0, load_s(syncs)};

		if (!syncs.calls || size > MOST_BYTES_PER_SYNC)
			continue;
		io_cost_attribute(cost, access, OPERATION_SYNC, syncs, load_overhead_s(requests));
		if (access->unattributed[OPERATION_WRITE].calls <=
		    MOST_WRITES_PER_SYNC * syncs.calls)
			io_cost_attribute_overhead(cost, access, OPERATION_WRITE, PATTERN_SMALL);
	}
}

static void sync_storm_examine(struct used_file *file, struct io_cost *cost)
{
	array_each (access, &file->accesses) {
		struct io_load synced = load_of_calls(access->unattributed[OPERATION_WRITE],
						      access->usage.synced_writes);

		if (synced.calls && synced.bytes < synced.calls * MOST_BYTES_PER_SYNC)
			io_cost_attribute(cost, access, OPERATION_WRITE, synced,
					  load_overhead_s(synced));
	}
	attribute_syncs(file, cost);
}

static bool sync_storm_describe(const struct io_cost *cost, struct fingerprint_finding *out)
{
	out->summary = alloc_printf("The job synced %s to storage %s times.", cost->place,
				    COUNT_TEXT(cost->total.calls));
	out->advice = alloc_string(
		"Use fsync or O_SYNC only at checkpoints, and commit many rows at a time.");
	return cost->total.calls >=
	       (io_cost_is_significant(cost) ? FEWEST_EXPENSIVE_SYNCS : FEWEST_SYNCS);
}

const struct file_rule sync_storm_rule = {
	.id = "sync-storm",
	.examine = sync_storm_examine,
	.describe = sync_storm_describe,
};
