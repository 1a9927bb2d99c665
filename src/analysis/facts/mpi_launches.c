#include "analysis/facts/mpi_launches.h"

#include <sys/param.h>

#include "base/map.h"

/* The ranks of one launch that are in one of the merged profiles. */
struct launch_fragment {
	struct fragment_key {
		int64_t part, launch;
	} key;
	int size;
	int64_t from_ns, to_ns;
	ARRAY(int) ranks;
	int64_t joined_id;
};

struct joined_launch {
	const struct launch_fragment *first;
	int64_t to_ns;
	struct map ranks;
};

static int compare_starts(const void *first, const void *second)
{
	const struct launch_fragment *a = *(void *const *)first, *b = *(void *const *)second;
	int order = ORDER(a->from_ns, b->from_ns) ?: ORDER(a->key.part, b->key.part);

	return order ?: ORDER(a->key.launch, b->key.launch);
}

static struct fragment_key key_of(const struct process_class *processes,
				  const struct profile_process *row)
{
	return (struct fragment_key){row->part, processes[row->id].launch};
}

static void find_fragments(const struct profile *profile, const struct process_class *processes,
			   struct map *fragments)
{
	array_each (row, &profile->processes) {
		const struct process_class *process = &processes[row->id];
		struct fragment_key key = key_of(processes, row);

		if (process->rank == NO_RANK)
			continue;

		struct launch_fragment *fragment = map_obtain(fragments, &key);

		fragment->from_ns = fragment->ranks.count ? MIN(fragment->from_ns, row->start_ns)
							  : row->start_ns;
		fragment->to_ns = MAX(fragment->to_ns,
				      row->end_ns == STILL_RUNNING ? INT64_MAX : row->end_ns);
		fragment->size = MAX(fragment->size, process->world_size);
		array_push(&fragment->ranks, {process->rank});
	}
}

/*
 * Tasks that were recorded one by one belong together if they are of one Slurm step. Other ranks
 * belong to a launch that was still running when they started.
 */
static bool belongs(const struct profile *profile, const struct launch_fragment *fragment,
		    const struct joined_launch *launch)
{
	const char *step = profile->parts.items[fragment->key.part].step,
		   *launch_step = profile->parts.items[launch->first->key.part].step;

	array_each (rank, &fragment->ranks)
		if (map_find(&launch->ranks, rank))
			return false;
	if (fragment->size != launch->first->size)
		return false;
	return !fragment->key.launch && !launch->first->key.launch && step && launch_step
		       ? !strcmp(step, launch_step)
		       : fragment->from_ns <= launch->to_ns;
}

void mpi_launches_join(const struct profile *profile, struct process_class *processes)
{
	struct map fragments = MAP_OF(struct launch_fragment, key);
	ARRAY(struct joined_launch) open = {0};
	int64_t count = 0;

	find_fragments(profile, processes, &fragments);

	item_list order = map_list(&fragments);

	array_sort(&order, compare_starts);
	array_each (item, &order) {
		struct launch_fragment *fragment = *item;
		size_t index = 0;

		while (index < open.count && !belongs(profile, fragment, &open.items[index]))
			index++;
		if (index == open.count)
			array_push(&open, {fragment,
					   fragment->to_ns,
					   {.key_size = sizeof(int), .item_size = sizeof(int)}});

		struct joined_launch *launch = &open.items[index];

		fragment->joined_id =
			launch->first == fragment ? ++count : launch->first->joined_id;
		launch->to_ns = MAX(launch->to_ns, fragment->to_ns);
		array_each (rank, &fragment->ranks)
			map_obtain(&launch->ranks, rank);
		array_free(&fragment->ranks);
		if (fragment->size && launch->ranks.count >= (size_t)fragment->size) {
			map_clear(&launch->ranks);
			*launch = open.items[--open.count];
		}
	}
	array_each (row, &profile->processes) {
		struct fragment_key key = key_of(processes, row);

		if (processes[row->id].rank != NO_RANK)
			processes[row->id].launch =
				((struct launch_fragment *)map_find(&fragments, &key))->joined_id;
	}
	array_each (launch, &open)
		map_clear(&launch->ranks);
	array_free(&open);
	array_free(&order);
	map_clear(&fragments);
}
