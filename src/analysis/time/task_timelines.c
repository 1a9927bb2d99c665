#include "analysis/time/task_timelines.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"

#define MOST_RANK_ROWS 2048
#define MOST_ROWS 48
/* A thread or program is left out with less than this share of the busiest one's time. */
#define LEAST_SHARE 0.005
#define WORK_LEVELS 20

/* The threads that share one timeline. */
struct thread_group {
	uint64_t key;
	int64_t order;
	int rank;
	const char *program;
	int64_t tid;
	double start_s, end_s;
	struct budget *bins;
};

static struct thread_group *group_of(struct map *groups, enum timeline_kind kind, int rank,
				     const char *program, int64_t tid)
{
	struct thread_group label = {.order = groups->count, .rank = NO_RANK, .start_s = INFINITY};

	if (kind == TIMELINE_BY_RANK) {
		label.key = label.order = label.rank = rank;
	} else {
		label.tid = kind == TIMELINE_BY_THREAD ? tid : 0;
		label.key = hash_number(key_of_name(program), label.tid);
		label.program = program;
	}
	if (kind == TIMELINE_BY_PROGRAM && groups->count >= MOST_ROWS &&
	    !map_find(groups, &label.key)) {
		label.key = 0;
		label.program = NULL;
	}

	struct thread_group *group = map_obtain(groups, &label.key);

	if (!group->bins)
		*group = label;
	return group;
}

static void add_thread(struct thread_group *group, const struct attribution *attribution,
		       const struct memory_bound *memory, const struct job_budget *budget,
		       const struct profile_thread *thread)
{
	group->bins = group->bins ?: alloc_zeroed(attribution->profile->bins, sizeof(*group->bins));
	group->start_s = fmin(group->start_s, seconds(thread->start_ns));
	group->end_s = fmax(group->end_s,
			    thread->end_ns == STILL_RUNNING ? INFINITY : seconds(thread->end_ns));
	each_row_of (row, &attribution->threads[thread->id]) {
		const struct time_key *key = &attribution->profile->times.items[row].key;
		enum part part = attributed_time(attribution, row).part;
		/* A wait with an unknown cause is still no work. */
		struct budget time = budget_of_row(
			memory, key,
			part == PART_UNKNOWN && key->state == TIME_BLOCKED ? PART_IDLE : part,
			budget->counted_s[row]);

		budget_add(&group->bins[key->bin], &time, 1);
	}
}

static double total_s(const struct profile *profile, const struct thread_group *group)
{
	double sum_s = 0;

	for (int bin = 0; bin < profile->bins; bin++)
		sum_s += budget_total(&group->bins[bin]);
	return sum_s;
}

static void write_cells(const struct profile *profile, const struct thread_group *group,
			unsigned ambiguous, char *next)
{
	static const enum part work[] = {PART_COMPUTE, PART_MEMORY, PART_IO,
					 PART_GPU,     PART_SYSTEM, PART_UNKNOWN};

	for (int bin = 0; bin < profile->bins; bin++) {
		const struct budget *budget = &group->bins[bin];
		double all_s = budget_total(budget), work_s = 0;
		double lived_s = fmin(group->end_s, bin_start_s(profile, bin + 1)) -
				 fmax(group->start_s, bin_start_s(profile, bin));
		enum part largest = budget_largest(budget);

		for (size_t i = 0; i < COUNT_OF(work); i++)
			work_s += budget->seconds[work[i]];
		*next++ = all_s > 0 ? '0' + (ambiguous & PART_BIT(largest) ? PART_UNKNOWN : largest)
				    : '.';
		*next++ =
			all_s > 0 ? 'a' + lround(WORK_LEVELS * work_s / fmax(all_s, lived_s)) : '.';
	}
}

static int compare_groups(const void *first, const void *second)
{
	const struct thread_group *a = *(void *const *)first, *b = *(void *const *)second;

	return ORDER(a->order, b->order);
}

/* Empties the map. */
static void add_rows(struct task_timelines *timelines, const struct profile *profile,
		     struct map *groups, unsigned ambiguous)
{
	item_list order = map_list(groups);
	double most_s = 0;

	array_sort(&order, compare_groups);
	array_each (item, &order)
		most_s = fmax(most_s, total_s(profile, *item));
	array_each (item, &order) {
		struct thread_group *group = *item;

		if (timelines->kind == TIMELINE_BY_RANK ||
		    total_s(profile, group) > LEAST_SHARE * most_s) {
			struct task_timeline *row =
				array_push(&timelines->rows,
					   {group->rank,
					    group->program ? text_reversible(group->program) : NULL,
					    group->tid, ""});

			write_cells(profile, group, ambiguous, row->cells);
		}
		free(group->bins);
	}
	array_free(&order);
	map_clear(groups);
}

struct task_timelines task_timelines_build(const struct attribution *attribution,
					   const struct process_class *processes,
					   const char *const *programs,
					   const struct memory_bound *memory,
					   const struct job_budget *budget)
{
	const struct profile *profile = attribution->profile;
	struct map groups = MAP_OF(struct thread_group, key);
	int last_rank = NO_RANK, threads = 0;

	array_each (thread, &profile->threads) {
		if (is_in_budget(profile, processes, thread->id)) {
			last_rank = MAX(last_rank, processes[thread->process].rank);
			threads++;
		}
	}

	int step = last_rank / MOST_RANK_ROWS + 1;
	struct task_timelines timelines = {
		.kind = last_rank != NO_RANK   ? TIMELINE_BY_RANK
			: threads <= MOST_ROWS ? TIMELINE_BY_THREAD
					       : TIMELINE_BY_PROGRAM,
		.is_ambiguous = budget->ambiguous,
	};

	array_each (thread, &profile->threads) {
		int rank = processes[thread->process].rank;

		if (is_in_budget(profile, processes, thread->id) &&
		    (last_rank == NO_RANK || rank != NO_RANK))
			add_thread(group_of(&groups, timelines.kind, rank / step * step,
					    programs[thread->process], thread->tid),
				   attribution, memory, budget, thread);
	}
	add_rows(&timelines, profile, &groups, budget->ambiguous);
	return timelines;
}

void task_timelines_free(struct task_timelines *timelines)
{
	array_each (timeline, &timelines->rows)
		free(timeline->program);
	array_free(&timelines->rows);
}
