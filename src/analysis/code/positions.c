/*
 * Stacks are compared by the application's frames and the call that it made. Ranks that spin in
 * one MPI call are never at the same instruction, and would otherwise all be listed apart.
 */
#include "analysis/code/positions.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"

#define LISTED_POSITIONS 64
#define LISTED_FRAMES 32
/* A rank's other threads are MPI's helpers, unless they have this share of its budget. */
#define WORKER_SHARE 0.05

struct stack_place {
	int32_t path, mpi_call, callee; /* the last is a function */
};

struct thread_position {
	struct stack_place place;
	bool is_helper, is_waiting;
	int rank;
	const struct profile_thread *thread;
	double duration_s, budget_s;
};

struct position_group {
	const struct thread_position *first;
	size_t count;
	double budget_s;
};

struct position_finder {
	const struct code_profile *code;
	const struct call_sites *sites;
	size_t next_sample;
	ARRAY(struct thread_position) threads;
	ARRAY(struct position_group) groups;
};

static struct stack_place place_of(const struct position_finder *finder, int32_t node)
{
	const struct code_paths *tree = &finder->code->tree;
	int32_t path = tree->path_of_node[node];
	struct call_site site = finder->sites->by_path[path];
	int32_t caller = site.caller ?: path_in_application(tree, path);

	if (site.mpi_call)
		return (struct stack_place){caller, site.mpi_call, 0};
	return (struct stack_place){caller ?: path, 0, path_frame(tree, site.callee)->function};
}

static int compare_places(struct stack_place a, struct stack_place b)
{
	return ORDER(a.path, b.path) ?: ORDER(a.mpi_call, b.mpi_call) ?: ORDER(a.callee, b.callee);
}

/* Since when all of a running thread's samples have been in that place. Call it by thread. */
static int64_t unmoved_since(struct position_finder *finder,
			     const struct profile_position *position)
{
	const struct call_tree *stored = &finder->code->profile->call_tree;
	const struct profile_stack_sample *samples = stored->samples.items;
	struct stack_place place = place_of(finder, position->node);
	int64_t elsewhere_ns = 0, since_ns = position->since_ns;
	size_t first = finder->next_sample;

	while (first < stored->samples.count && samples[first].thread < position->thread)
		first++;

	size_t end = first;

	for (; end < stored->samples.count && samples[end].thread == position->thread; end++)
		if (samples[end].node && compare_places(place_of(finder, samples[end].node), place))
			elsewhere_ns = MAX(elsewhere_ns, samples[end].to_ns);
	for (size_t i = first; i < end; i++)
		if (samples[i].node && samples[i].from_ns > elsewhere_ns)
			since_ns = MIN(since_ns, samples[i].from_ns);
	finder->next_sample = end;
	return since_ns;
}

/* After a tail call, only one of the C library's private functions is left to name a wait. */
static struct stack_place public_wait(const struct code_paths *tree, struct stack_place place)
{
	const struct code_function *callee = &tree->functions.items[place.callee];

	if (callee->role == ROLE_SYSTEM && text_starts_with(callee->name, "__"))
		place.callee = 0;
	return place;
}

static void find_threads(struct position_finder *finder, const struct process_class *processes,
			 const struct job_budget *budget)
{
	const struct profile *profile = finder->code->profile;
	AUTO_FREE double *process_s = alloc_zeroed(profile->processes.count + 1, sizeof(double));

	array_each (thread, &profile->threads)
		process_s[thread->process] += budget_total(&budget->threads[thread->id]);
	array_each (position, &profile->call_tree.positions) {
		const struct profile_thread *thread = &profile->threads.items[position->thread - 1];
		bool is_waiting = position->state == TIME_BLOCKED;
		int rank = finder->code->rank_of_thread[thread->id];
		double budget_s = budget_total(&budget->threads[thread->id]);
		bool serves_mpi = rank != NO_RANK && !is_main_thread(profile, thread) &&
				  budget_s <= WORKER_SHARE * process_s[thread->process];

		if (thread->end_ns != STILL_RUNNING ||
		    !is_in_budget(profile, processes, thread->id))
			continue;

		int64_t since_ns =
			is_waiting ? position->since_ns : unmoved_since(finder, position);
		struct stack_place place = place_of(finder, position->node);

		array_push(&finder->threads,
			   {is_waiting ? public_wait(&finder->code->tree, place) : place,
			    serves_mpi || (is_waiting && position->call == CALL_CHILD), is_waiting,
			    rank, thread, seconds(profile->wall_ns - since_ns), budget_s});
	}
}

static int compare_kinds(const struct thread_position *a, const struct thread_position *b)
{
	int order = compare_places(a->place, b->place) ?: ORDER(a->is_helper, b->is_helper);

	order = order ?: ORDER(a->is_waiting, b->is_waiting);
	return order ?: ORDER(a->rank == NO_RANK, b->rank == NO_RANK);
}

static int compare_threads(const void *first, const void *second)
{
	const struct thread_position *a = first, *b = second;

	return compare_kinds(a, b) ?: ORDER(a->rank, b->rank) ?: ORDER(a->thread, b->thread);
}

/* Ranks come first, in their order, and then the threads that did the most. */
static int compare_groups(const void *first, const void *second)
{
	const struct position_group *a = first, *b = second;

	return ORDER(a->first->is_helper, b->first->is_helper)
		       ?: ORDER((unsigned)a->first->rank, (unsigned)b->first->rank)
		       ?: ORDER(b->budget_s, a->budget_s) ?: ORDER(a->first, b->first);
}

static void group_threads(struct position_finder *finder)
{
	struct position_group *group = NULL;

	array_sort(&finder->threads, compare_threads);
	array_each (thread, &finder->threads) {
		if (!group || compare_kinds(group->first, thread))
			group = array_push(&finder->groups, {.first = thread});
		group->count++;
		group->budget_s += thread->budget_s;
	}
	array_sort(&finder->groups, compare_groups);
}

static void list_frames(const struct position_finder *finder, struct stack_place place,
			struct fingerprint_place_list *out)
{
	const struct code_paths *tree = &finder->code->tree;
	bool has_caller = place.path && finder->sites->by_path[place.path].caller == place.path;

	if (place.mpi_call || place.callee) {
		const struct code_function *callee = &tree->functions.items[place.callee];
		struct fingerprint_place *row = schema_append(fingerprint_place, out);

		text_set(&row->name, place.mpi_call ? finder->sites->mpi_names.items[place.mpi_call]
						    : callee->name);
		text_set(&row->object, callee->object);
	}
	for (int32_t path = place.path; (path || !out->count) && out->count < LISTED_FRAMES;) {
		int32_t parent = tree->paths.items[path].parent;

		place_describe(tree, tree->paths.items[path].frame,
			       schema_append(fingerprint_place, out));
		path = has_caller ? finder->sites->by_path[parent].caller : parent;
	}
}

static void describe_group(const struct position_finder *finder, const struct position_group *group,
			   struct fingerprint_position *out)
{
	const struct thread_position *first = group->first;

	text_set(&out->program, process_of(finder->code->profile, first->thread->id)->program);
	out->is_waiting = flag_of(first->is_waiting);
	out->is_helper = flag_of(first->is_helper);
	schema_start_list(&out->ranks);
	for (const struct thread_position *at = first; at < first + group->count; at++) {
		if (at->rank != NO_RANK && (at == first || at->rank != at[-1].rank))
			array_push(&out->ranks, {at->rank});
		array_push(&out->tids, {at->thread->tid});
		out->duration_s = fmin(out->duration_s, at->duration_s);
	}
	list_frames(finder, first->place, &out->frames);
}

void positions_describe(const struct code_profile *code, const struct call_sites *sites,
			const struct process_class *processes, const struct job_budget *budget,
			struct fingerprint_stacks *out)
{
	struct position_finder finder = {code, .sites = sites};

	find_threads(&finder, processes, budget);
	group_threads(&finder);
	out->position_count = finder.groups.count;
	schema_start_list(&out->positions);
	for (size_t i = 0; i < MIN(finder.groups.count, LISTED_POSITIONS); i++)
		describe_group(&finder, &finder.groups.items[i],
			       schema_append(fingerprint_position, &out->positions));
	array_free(&finder.threads);
	array_free(&finder.groups);
}
