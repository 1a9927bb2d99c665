#include "analysis/files/group.h"

#include <math.h>

static void add_success(struct file_sums *sums, const struct profile_use *use,
			const struct usage *usage)
{
	double cached_bytes = file_cached_bytes(sums->table->mounts[use->name], usage);

	usage_add(&sums->done, usage);
	if (isnan(cached_bytes))
		return;
	sums->cached_bytes += cached_bytes;
	sums->checked_bytes += usage->moved[OPERATION_READ].with[PATTERN_ANY].bytes;
}

/* Calls that were too quick to be sampled weigh this much. */
#define UNSAMPLED_CALL_NS 1000.0

static double weight_ns(const struct usage *usage)
{
	return usage_ns_from(usage, OPERATION_READ) + usage->fault_ns +
	       UNSAMPLED_CALL_NS * usage_calls_from(usage, OPERATION_READ);
}

void file_group_sum(const struct file_table *table, struct file_group group, struct file_sums *sums)
{
	struct usage usage;
	double most_ns = -1;

	*sums = (struct file_sums){.table = table, .group = group};
	if (!group.count) {
		file_table_remainder(table, &sums->done, &sums->failed_calls);
		sums->gap = table->gaps[0];
		sums->lacks_metadata = table->metadata_gaps[0];
	}
	file_each_member (member, group) {
		profile_use_usage(table->profile, member->use, &usage);
		span_widen(&sums->time, usage.time);

		double ns = group.count > 1 ? weight_ns(&usage) : 0;

		if (ns > most_ns) {
			most_ns = ns;
			sums->busiest_process = member->use->process;
		}
		sums->paths += member == group.members || member->row != member[-1].row;
		sums->gap = sums->gap ?: table->gaps[member->use->process];
		sums->lacks_metadata |= table->metadata_gaps[member->use->process] != NULL;
		if (member->use->error) {
			sums->failed_calls += usage_calls_from(&usage, OPERATION_READ);
			sums->failed_ns += usage_ns_from(&usage, OPERATION_READ);
		} else {
			add_success(sums, member->use, &usage);
		}
	}
}

int file_group_nodes(const struct file_table *table, struct file_group group)
{
	AUTO_FREE bool *is_counted = alloc_zeroed(table->profile->last_node + 1, sizeof(bool));
	int count = 0;

	file_each_member (member, group) {
		bool *node =
			&is_counted[table->profile->processes.items[member->use->process - 1].node];

		count += !*node;
		*node = true;
	}
	return count;
}

bool usage_moves_data(const struct usage *usage, enum operation direction)
{
	if (usage->moved[direction].with[PATTERN_ANY].bytes)
		return true;
	return direction == OPERATION_WRITE
		       ? usage->writable_faults > 0
		       : usage->minor_faults + usage->major_faults > usage->writable_faults;
}
