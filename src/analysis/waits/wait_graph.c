#include "analysis/waits/wait_graph.h"

#include <sys/param.h>

#include "analysis/code/tally.h"
#include "analysis/code/user_code.h"
#include "analysis/waits/wait_marks.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"

/* A thread or stage that waits for others for this share of its life is held up by them. */
#define HELD_UP_SHARE 0.25
#define MOST_RELAYS 8
#define FEWEST_BATCHES 3
/* The user's function is looked up for this many of a stage's paths. */
#define WEIGHED_PATHS 32

struct known_stage {
	struct stage_key {
		uint64_t names;
		int32_t entry;
		uint8_t is_main, is_forked, is_held_up, unused;
	} key;
	int32_t id;
};

struct summed_edge {
	struct wait_edge_key {
		int32_t waiter, holder, wake;
	} key;
	struct wait_edge edge;
};

/* The function that a thread or a forked process was started to run. */
static int32_t entry_of(const struct code_paths *tree, int32_t path)
{
	int32_t entry = 0;

	for (; path; path = tree->paths.items[path].parent) {
		const struct code_function *function = path_function(tree, path);

		if (function->language == LANGUAGE_PYTHON && strstr(function->name, "_bootstrap"))
			break;
		if (function->is_named && !function->role && !function->is_interpreter &&
		    !text_is_in(function->name, NAME_LIST("_start", "main", "run", "Thread.run",
							  "BaseProcess.run")))
			entry = path_frame(tree, path)->function;
	}
	return entry;
}

/* By thread: the path of its longest sample. */
static int32_t *find_typical_paths(const struct code_profile *code)
{
	size_t count = code->profile->threads.count + 1;
	int32_t *paths = alloc_zeroed(count, sizeof(*paths));
	AUTO_FREE int64_t *longest_ns = alloc_zeroed(count, sizeof(*longest_ns));

	array_each (sample, &code->profile->call_tree.samples) {
		int32_t path = code->tree.path_of_node[sample->node];

		if (path && !code->tree.paths.items[path].is_cut &&
		    sample->ns > longest_ns[sample->thread]) {
			longest_ns[sample->thread] = sample->ns;
			paths[sample->thread] = path;
		}
	}
	return paths;
}

/* By thread. Joins have no waker, and are no part of a thread's time. */
static double *find_joining(const struct profile *profile)
{
	double *joining_s = alloc_zeroed(profile->threads.count + 1, sizeof(*joining_s));

	array_each (time, &profile->times)
		if (time->key.state == TIME_BLOCKED && time->key.call == CALL_CHILD)
			joining_s[time->key.thread] += seconds(time->ns);
	return joining_s;
}

static int compare_starts(const void *first, const void *second)
{
	const struct profile_thread *const *a = first, *const *b = second;

	return ORDER((*a)->start_ns, (*b)->start_ns);
}

static void count_threads(struct wait_graph *graph)
{
	const struct profile *profile = graph->code->profile;
	ARRAY(const struct profile_thread *) threads = {0};

	array_each (thread, &profile->threads)
		if (graph->stage_of_thread[thread->id])
			array_push(&threads, {thread});
	array_sort(&threads, compare_starts);
	array_each (next, &threads) {
		const struct profile_thread *thread = *next;
		struct wait_stage *stage = &graph->stages.items[graph->stage_of_thread[thread->id]];
		int64_t end_ns =
			thread->end_ns == STILL_RUNNING ? profile->wall_ns : thread->end_ns;

		if (!stage->started++)
			stage->start_ns = thread->start_ns;
		stage->alive_s += seconds(MAX(end_ns - MAX(stage->end_ns, thread->start_ns), 0));
		stage->end_ns = MAX(stage->end_ns, end_ns);
		stage->threads = fmax(round(stage->life_s / fmax(stage->alive_s, 1e-9)), 1);
	}
	array_free(&threads);
}

/* A thread that waits in joins is taken to wait for its process's busiest short-lived threads. */
static void find_workers(struct wait_graph *graph, const double *joining_s)
{
	const struct profile *profile = graph->code->profile;
	struct wait_stage *stages = graph->stages.items;
	AUTO_FREE int32_t *of_process = alloc_zeroed(profile->processes.count + 1, sizeof(int32_t));

	array_each (thread, &profile->threads) {
		int32_t stage = graph->stage_of_thread[thread->id];
		int32_t *busiest = &of_process[thread->process];

		if (!is_main_thread(profile, thread) &&
		    stages[stage].started >= FEWEST_BATCHES * stages[stage].threads &&
		    stages[stage].life_s - stages[stage].woken_s >
			    stages[*busiest].life_s - stages[*busiest].woken_s)
			*busiest = stage;
	}
	array_each (thread, &profile->threads) {
		int32_t id = graph->stage_of_thread[thread->id];
		int32_t workers = of_process[thread->process];

		if (!id || !workers || workers == id || !joining_s[thread->id])
			continue;
		stages[id].workers = workers;
		stages[id].joining_s =
			fmin(stages[id].joining_s + joining_s[thread->id], stages[workers].life_s);
	}
}

static void find_stages(struct wait_graph *graph, const struct attribution *attribution,
			const struct process_class *processes, const char *const *programs)
{
	const struct profile *profile = graph->code->profile;
	AUTO_FREE int32_t *paths = find_typical_paths(graph->code);
	AUTO_FREE double *woken_s = alloc_zeroed(profile->threads.count + 1, sizeof(*woken_s));
	AUTO_FREE double *joining_s = find_joining(profile);
	CLEANUP(map_clear) struct map known = MAP_OF(struct known_stage, key);

	array_each (waker, &profile->wakers)
		woken_s[waker->key.thread] += seconds(waker->ns);
	array_push(&graph->stages, {0});
	array_each (thread, &profile->threads) {
		if (!is_in_budget(profile, processes, thread->id) || is_housekeeping_thread(thread))
			continue;

		const struct thread_time *time = &attribution->threads[thread->id];
		double life_s = time->running_s + time->runnable_s + time->blocked_s;
		double joins_s = is_main_thread(profile, thread) ? 0 : joining_s[thread->id];
		struct stage_key key = {
			hash_name(key_of_name(programs[thread->process]), thread->name,
				  strcspn(thread->name, "0123456789")),
			.is_main = is_main_thread(profile, thread),
			.is_forked = process_of(profile, thread->id)->origin == ORIGIN_FORK,
			.is_held_up = woken_s[thread->id] + joins_s >=
				      HELD_UP_SHARE * (life_s + joins_s)};

		if (key.is_forked || !key.is_main)
			key.entry = entry_of(&graph->code->tree, paths[thread->id]);

		struct known_stage *stage = map_obtain(&known, &key);

		if (!stage->id) {
			stage->id = graph->stages.count;
			array_push(&graph->stages, {.first_thread = thread->id});
		}
		graph->stage_of_thread[thread->id] = stage->id;
		graph->stages.items[stage->id].life_s += life_s;
		graph->stages.items[stage->id].woken_s += fmin(woken_s[thread->id], life_s);
	}
	count_threads(graph);
	find_workers(graph, joining_s);
}

static void add_edge(struct map *edges, struct wait_edge edge)
{
	struct summed_edge *sum =
		map_obtain(edges, &(struct wait_edge_key){edge.waiter, edge.holder, edge.wake});

	edge.is_held_back =
		edge.time_s > sum->edge.time_s ? edge.is_held_back : sum->edge.is_held_back;
	edge.time_s += sum->edge.time_s;
	edge.count += sum->edge.count;
	sum->edge = edge;
}

static double own_share(const struct wait_stage *stage)
{
	return (stage->life_s - stage->woken_s) / fmax(stage->life_s + stage->joining_s, 1e-9);
}

/* `longest` has each stage's longest wait for another. */
static struct wait_edge follow(const struct wait_graph *graph, const struct wait_edge *longest,
			       struct wait_edge edge)
{
	const struct wait_stage *stages = graph->stages.items;
	bool is_held_back = edge.is_held_back;
	int32_t at = edge.holder;

	for (int relays = 0; relays < MOST_RELAYS; relays++) {
		const struct wait_edge *next = &longest[at];

		if (!next->holder || next->holder == edge.waiter ||
		    next->time_s < HELD_UP_SHARE * (stages[at].life_s + stages[at].joining_s))
			break;
		at = next->holder;
		is_held_back |= next->is_held_back;
		if (own_share(&stages[at]) > own_share(&stages[edge.holder])) {
			edge.holder = at;
			edge.is_held_back = is_held_back;
		}
	}
	return edge;
}

static int compare_edges(const void *first, const void *second)
{
	const struct wait_edge *a = first, *b = second;

	return ORDER(b->time_s, a->time_s) ?: ORDER(a->waiter, b->waiter)
		       ?: ORDER(a->holder, b->holder) ?: ORDER(a->wake, b->wake);
}

static void find_edges(struct wait_graph *graph)
{
	CLEANUP(map_clear) struct map direct = MAP_OF(struct summed_edge, key);
	CLEANUP(map_clear) struct map followed = MAP_OF(struct summed_edge, key);
	AUTO_FREE struct wait_edge *longest = alloc_zeroed(graph->stages.count, sizeof(*longest));

	array_each (row, &graph->code->profile->wakers) {
		struct wait_edge edge = {graph->stage_of_thread[row->key.thread],
					 graph->stage_of_thread[row->key.waker],
					 row->key.wake,
					 row->key.wake == WAKE_BY_READ,
					 seconds(row->ns),
					 row->count};

		if (edge.waiter && edge.holder)
			add_edge(&direct, edge);
	}
	map_for_each (struct summed_edge, sum, &direct)
		if (sum->edge.holder != sum->edge.waiter &&
		    sum->edge.time_s > longest[sum->edge.waiter].time_s)
			longest[sum->edge.waiter] = sum->edge;
	for (size_t id = 1; id < graph->stages.count; id++) {
		const struct wait_stage *stage = &graph->stages.items[id];

		if (stage->joining_s > longest[id].time_s)
			longest[id] = (struct wait_edge){id, stage->workers, WAKE_BY_END,
							 .time_s = stage->joining_s};
	}
	/* The threads of a pool queue for one lock, while its holder waits for their input. */
	map_for_each (struct summed_edge, sum, &direct)
		add_edge(&followed, follow(graph, longest, sum->edge));
	map_for_each (struct summed_edge, sum, &followed)
		*array_push(&graph->edges, {0}) = sum->edge;
	array_sort(&graph->edges, compare_edges);
}

struct wait_graph wait_graph_build(const struct code_profile *code,
				   const struct attribution *attribution,
				   const struct process_class *processes,
				   const char *const *programs)
{
	struct wait_graph graph = {
		code,
		.stage_of_thread = alloc_zeroed(code->profile->threads.count + 1, sizeof(int32_t))};

	if (code->profile->wakers.count) {
		find_stages(&graph, attribution, processes, programs);
		find_edges(&graph);
	}
	return graph;
}

void wait_graph_free(struct wait_graph *graph)
{
	array_free(&graph->stages);
	array_free(&graph->edges);
	free(graph->stage_of_thread);
}

#define CALL_BIT(call) (1U << (call))
#define CHANNEL_CALLS (CALL_BIT(CALL_PIPE) | CALL_BIT(CALL_SOCKET))

/* Of the stage's waits in those calls, and of its running if `has_running`. */
static struct stage_place busiest_place(const struct wait_graph *graph, int32_t stage,
					unsigned calls, bool has_running)
{
	const struct code_paths *tree = &graph->code->tree;
	AUTO_FREE int32_t *stacks = alloc_zeroed(tree->paths.count, sizeof(*stacks));
	TALLY(paths, tree->paths.count);
	TALLY(functions, tree->functions.count);
	struct stage_place places[WEIGHED_PATHS];
	size_t count = 0;

	array_each (sample, &graph->code->profile->call_tree.samples) {
		int32_t path = tree->path_of_node[sample->node];
		bool is_blocked = sample->state == TIME_BLOCKED;

		if (!path || graph->stage_of_thread[sample->thread] != stage ||
		    !(is_blocked ? calls & CALL_BIT(sample->call) : has_running))
			continue;
		path = is_blocked ? path : path_in_application(tree, path) ?: path;
		paths.seconds[path] += seconds(sample->ns);
		stacks[path] = sample->stack;
	}
	for (struct tally_entry path;
	     count < WEIGHED_PATHS && (path = tally_take_largest(&paths)).id != NOTHING_LEFT;) {
		int32_t frame = user_frame_of(tree, path.id);

		places[count++] = (struct stage_place){frame, path.id, stacks[path.id]};
		functions.seconds[tree->frames.items[frame].function] += path.seconds;
	}

	int function = tally_take_largest(&functions).id;

	for (size_t i = 0; i < count; i++)
		if (tree->frames.items[places[i].frame].function == function)
			return places[i];
	return (struct stage_place){0};
}

struct stage_place wait_graph_waiting_place(const struct wait_graph *graph,
					    const struct wait_edge *edge)
{
	unsigned calls =
		(edge->wake == WAKE_BY_LOCK ? 0 : CHANNEL_CALLS) |
		(edge->wake == WAKE_BY_LOCK || edge->wake == WAKE_BY_END ? CALL_BIT(CALL_LOCK) : 0);

	return busiest_place(graph, edge->waiter, calls, false);
}

struct stage_place wait_graph_working_place(const struct wait_graph *graph, int32_t stage)
{
	bool is_held_up = own_share(&graph->stages.items[stage]) < 1 - HELD_UP_SHARE;

	return busiest_place(graph, stage,
			     is_held_up ? ~(CHANNEL_CALLS | CALL_BIT(CALL_LOCK)) : ~0U, true);
}
