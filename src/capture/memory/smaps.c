#include "capture/memory/smaps.h"

#include <sys/param.h>

#include "base/clock.h"
#include "host/process.h"

#define TOLERATED_SHARE 0.02
#define TOLERATED_BYTES (1 << 20)
#define CHECK_INTERVAL_NS (500 * MILLISECOND_NS)

struct smaps_choice {
	bool awaits_counts;
	struct fork_group *max_uncertain;
};

/* Of a set of processes. */
struct smaps_reading {
	struct process_sharing sum;
	int64_t max_shared_huge;
	int64_t slack; /* what their sizes changed by meanwhile */
	bool has_failed;
};

struct smaps_process {
	const struct footprint_process *process;
	int64_t resident_before;
	struct process_sharing sharing;
	bool is_read;
};

typedef ARRAY(struct smaps_process) smaps_process_list;

static int64_t width(struct byte_range range)
{
	return range.most - range.least;
}

static bool exceeds(int64_t bytes, int64_t reference)
{
	return bytes > reference + MAX(reference * TOLERATED_SHARE, TOLERATED_BYTES);
}

static struct smaps_choice choose_group(const struct footprint *footprint)
{
	struct smaps_choice choice = {0};

	map_for_each (struct fork_group, group, &footprint->groups) {
		choice.awaits_counts |= group->reading.end_ns != 0;
		if (!choice.max_uncertain || group->uncertainty > choice.max_uncertain->uncertainty)
			choice.max_uncertain = group;
	}
	return choice;
}

static int compare_groups(const void *a, const void *b)
{
	return ORDER(((const struct smaps_process *)a)->process->group->key,
		     ((const struct smaps_process *)b)->process->group->key);
}

/* A child of vfork has its parent's page tables, which must not be read twice. */
static void read_entries(smaps_process_list *entries)
{
	array_each (entry, entries)
		entry->resident_before = process_resident_bytes(entry->process->pid);
	array_each (entry, entries) {
		const struct footprint_process *process = entry->process;

		entry->is_read = process_shares_memory(process->pid, process->parent_pid) ||
				 process_sharing(process->pid, &entry->sharing);
	}
}

static void add_to(struct smaps_reading *reading, const struct smaps_process *entry, int64_t slack)
{
	const struct process_sharing *own = &entry->sharing;

	reading->sum.anonymous_bytes += own->anonymous_bytes;
	reading->sum.shared_bytes += own->shared_bytes;
	reading->sum.private_huge_bytes += own->private_huge_bytes;
	reading->sum.shared_huge_bytes += own->shared_huge_bytes;
	reading->max_shared_huge = MAX(reading->max_shared_huge, (int64_t)own->shared_huge_bytes);
	reading->slack += slack;
	reading->has_failed |= !entry->is_read;
}

static void give_to_group(const struct footprint *footprint, struct fork_group *group,
			  const struct smaps_reading *reading)
{
	if (reading->has_failed)
		return;
	if (!footprint->counts_pages) {
		range_narrow(&group->counted, reading->sum.anonymous_bytes, reading->slack);
		group->uncertainty = 0;
		return;
	}
	group->reading.bytes = reading->sum.anonymous_bytes;
	group->reading.slack = 0;
	group->reading.end_ns = clock_now_ns();
}

static void give_to_job(struct footprint *footprint, const struct smaps_reading *reading)
{
	int64_t private_huge = reading->sum.private_huge_bytes;

	footprint->has_moved = reading->has_failed || reading->slack;
	if (reading->has_failed)
		return;
	range_narrow(&footprint->mapped_shared, reading->sum.shared_bytes, reading->slack);
	/* The kernel does not tell with whom a page of hugetlbfs is shared. */
	footprint->huge = (struct byte_range){private_huge + reading->max_shared_huge,
					      private_huge + reading->sum.shared_huge_bytes};
}

/* If `only` is NULL, reads every process whose memory is uncertain. */
static void read_smaps(struct footprint *footprint, const struct fork_group *only)
{
	bool reads_all = width(footprint->mapped_shared) || width(footprint->huge);
	smaps_process_list entries = {0};
	struct smaps_reading of_job = {0}, of_group = {0};

	map_for_each (struct footprint_process, process, &footprint->processes) {
		const struct fork_group *group = process->group;
		bool is_wide =
			width(group->held) || (group->uncertainty && !footprint->counts_pages);

		if (!process->ended_ns && (only ? group == only : reads_all || is_wide))
			array_push(&entries, {.process = process});
	}
	array_sort(&entries, compare_groups);
	read_entries(&entries);
	array_each (entry, &entries) {
		struct fork_group *group = entry->process->group;
		int64_t slack = llabs((int64_t)process_resident_bytes(entry->process->pid) -
				      entry->resident_before);

		if (!group->is_runtime)
			add_to(&of_job, entry, slack);
		add_to(&of_group, entry, slack);
		if (entry + 1 < entries.items + entries.count && entry[1].process->group == group)
			continue;
		give_to_group(footprint, group, &of_group);
		of_group = (struct smaps_reading){0};
	}
	if (!only && reads_all)
		give_to_job(footprint, &of_job);
	array_free(&entries);
}

void smaps_resolve_uncertainty(struct footprint *footprint, struct cpu_limit *cpu_limit)
{
	struct smaps_choice choice = choose_group(footprint);

	if (choice.awaits_counts)
		return;

	/* While memory still grows, a reading would use up CPU time before the peak is reached. */
	bool hides_peak = footprint->has_moved &&
			  !exceeds(footprint->total.most, footprint->max_at_last_tick) &&
			  (exceeds(footprint->held.most, footprint->peak) ||
			   exceeds(footprint->total.most, footprint->total_peak));
	bool has_drifted = footprint->counts_pages && choice.max_uncertain &&
			   clock_now_ns() >= footprint->next_check_ns &&
			   exceeds(footprint->total_peak + choice.max_uncertain->uncertainty,
				   footprint->total_peak);

	/* The uncertainty that a reading leaves is recorded before the next reading begins. */
	if (!footprint->is_reading_new && (hides_peak || has_drifted) &&
	    cpu_limit_allows(cpu_limit, OPTIONAL_SMAPS)) {
		struct cpu_timer timer = cpu_limit_start(cpu_limit, OPTIONAL_SMAPS);

		read_smaps(footprint, hides_peak ? NULL : choice.max_uncertain);
		cpu_limit_stop(cpu_limit, &timer);
		footprint->next_check_ns = clock_now_ns() + CHECK_INTERVAL_NS;
		footprint->is_reading_new = choose_group(footprint).awaits_counts;
		if (footprint->is_reading_new)
			return;
		footprint_sum_up(footprint);
	}
	footprint->is_reading_new = false;
	footprint->total_bound = MAX(footprint->total_bound,
				     MIN(footprint->total.most, footprint->max_at_last_tick));
	footprint->max_at_last_tick = footprint->total.most;
}
