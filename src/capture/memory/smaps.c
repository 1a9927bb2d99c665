#include "capture/memory/smaps.h"

#include <sys/param.h>

#include "base/clock.h"
#include "host/process.h"

#define TOLERATED_SHARE 0.02
#define TOLERATED_BYTES (1 << 20)
#define CHECK_INTERVAL_NS (500 * MILLISECOND_NS)

struct choice {
	bool awaits_counts;
	struct fork_group *most_doubted;
};

/* Of a set of processes. */
struct reading {
	struct process_sharing sum;
	int64_t largest_shared_huge;
	int64_t slack; /* what their sizes changed by meanwhile */
	bool has_failed;
};

struct subject {
	const struct footprint_process *process;
	int64_t resident_before;
	struct process_sharing sharing;
	bool is_read;
};

typedef ARRAY(struct subject) subject_list;

static int64_t width(struct range range)
{
	return range.most - range.least;
}

static bool exceeds(int64_t bytes, int64_t reference)
{
	return bytes > reference + MAX(reference * TOLERATED_SHARE, TOLERATED_BYTES);
}

static void consider(void *item, void *context)
{
	struct fork_group *group = item;
	struct choice *choice = context;

	choice->awaits_counts |= group->reading.end_ns != 0;
	if (!choice->most_doubted || group->doubt > choice->most_doubted->doubt)
		choice->most_doubted = group;
}

static int compare_groups(const void *a, const void *b)
{
	return ORDER(((const struct subject *)a)->process->group->key,
		     ((const struct subject *)b)->process->group->key);
}

/* A child of vfork has its parent's page tables, which must not be read twice. */
static void read_subjects(subject_list *subjects)
{
	array_each (subject, subjects)
		subject->resident_before = process_resident_bytes(subject->process->pid);
	array_each (subject, subjects) {
		const struct footprint_process *process = subject->process;

		subject->is_read = process_shares_memory(process->pid, process->parent_pid) ||
				   process_sharing(process->pid, &subject->sharing);
	}
}

static void add_to(struct reading *reading, const struct subject *subject, int64_t slack)
{
	const struct process_sharing *own = &subject->sharing;

	reading->sum.anonymous_bytes += own->anonymous_bytes;
	reading->sum.shared_bytes += own->shared_bytes;
	reading->sum.private_huge_bytes += own->private_huge_bytes;
	reading->sum.shared_huge_bytes += own->shared_huge_bytes;
	reading->largest_shared_huge =
		MAX(reading->largest_shared_huge, (int64_t)own->shared_huge_bytes);
	reading->slack += slack;
	reading->has_failed |= !subject->is_read;
}

static void give_to_group(const struct footprint *footprint, struct fork_group *group,
			  const struct reading *reading)
{
	if (reading->has_failed)
		return;
	if (!footprint->counts_pages) {
		range_narrow(&group->counted, reading->sum.anonymous_bytes, reading->slack);
		group->doubt = 0;
		return;
	}
	group->reading.bytes = reading->sum.anonymous_bytes;
	group->reading.slack = 0;
	group->reading.end_ns = clock_now_ns();
}

static void give_to_job(struct footprint *footprint, const struct reading *reading)
{
	int64_t private_huge = reading->sum.private_huge_bytes;

	footprint->has_moved = reading->has_failed || reading->slack;
	if (reading->has_failed)
		return;
	range_narrow(&footprint->mapped_shared, reading->sum.shared_bytes, reading->slack);
	/* The kernel does not tell with whom a page of hugetlbfs is shared. */
	footprint->huge = (struct range){private_huge + reading->largest_shared_huge,
					 private_huge + reading->sum.shared_huge_bytes};
}

/* Without `only`, reads every process that has something in doubt. */
static void read_smaps(struct footprint *footprint, const struct fork_group *only)
{
	item_list processes = map_list(&footprint->processes);
	bool reads_all = width(footprint->mapped_shared) || width(footprint->huge);
	subject_list subjects = {0};
	struct reading of_job = {0}, of_group = {0};

	array_each (item, &processes) {
		const struct footprint_process *process = *item;
		const struct fork_group *group = process->group;
		bool is_wide = width(group->held) || (group->doubt && !footprint->counts_pages);

		if (!process->ended_ns && (only ? group == only : reads_all || is_wide))
			array_push(&subjects, {.process = process});
	}
	array_sort(&subjects, compare_groups);
	read_subjects(&subjects);
	array_each (subject, &subjects) {
		struct fork_group *group = subject->process->group;
		int64_t slack = llabs((int64_t)process_resident_bytes(subject->process->pid) -
				      subject->resident_before);

		if (!group->is_runtime)
			add_to(&of_job, subject, slack);
		add_to(&of_group, subject, slack);
		if (subject + 1 < subjects.items + subjects.count &&
		    subject[1].process->group == group)
			continue;
		give_to_group(footprint, group, &of_group);
		of_group = (struct reading){0};
	}
	if (!only && reads_all)
		give_to_job(footprint, &of_job);
	array_free(&subjects);
	array_free(&processes);
}

void smaps_resolve_doubt(struct footprint *footprint, struct cpu_budget *budget)
{
	struct choice choice = {0};

	map_each(&footprint->groups, consider, &choice);
	if (choice.awaits_counts)
		return;

	/* A reading of memory that still grows would be spent before the peak. */
	bool hides_peak = footprint->has_moved &&
			  !exceeds(footprint->total.most, footprint->most_at_last_tick) &&
			  (exceeds(footprint->held.most, footprint->peak) ||
			   exceeds(footprint->total.most, footprint->total_peak));
	bool has_drifted =
		footprint->counts_pages && choice.most_doubted &&
		clock_now_ns() >= footprint->next_check_ns &&
		exceeds(footprint->total_peak + choice.most_doubted->doubt, footprint->total_peak);

	/* What a reading has left in doubt is noted before the next begins. */
	if (!footprint->is_reading_new && (hides_peak || has_drifted) &&
	    cpu_budget_allows(budget, OPTIONAL_SMAPS)) {
		struct cpu_timer timer = cpu_budget_start(budget, OPTIONAL_SMAPS);

		read_smaps(footprint, hides_peak ? NULL : choice.most_doubted);
		cpu_budget_stop(budget, &timer);
		footprint->next_check_ns = clock_now_ns() + CHECK_INTERVAL_NS;
		map_each(&footprint->groups, consider, &choice);
		footprint->is_reading_new = choice.awaits_counts;
		if (choice.awaits_counts)
			return;
		footprint_sum_up(footprint);
	}
	footprint->is_reading_new = false;
	footprint->total_bound = MAX(footprint->total_bound,
				     MIN(footprint->total.most, footprint->most_at_last_tick));
	footprint->most_at_last_tick = footprint->total.most;
}
