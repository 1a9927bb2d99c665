#include "analysis/waits/contention.h"

#include <sys/param.h>

#include "analysis/code/tally.h"
#include "analysis/code/user_code.h"
#include "analysis/waits/wait_marks.h"
#include "base/clock.h"
#include "base/text.h"

/* A thread contends if it spends this share of its life at the lock. */
#define CONTENDING_SHARE 0.05
/* Taking a free lock costs time too, so this much must be blocking or spinning. */
#define LEAST_CONTENDED_SHARE 0.2
/* Threads that do less than this, for each second lost, are idle rather than held up. */
#define LEAST_WORK 0.25
/* Wake-ups, or samples of spinning. One long wait is a gate or a deadlock. */
#define FEWEST_ENCOUNTERS 8
#define NOTABLE_CALLER_SHARE 0.15
#define WEIGHED_PATHS 32

struct lock_search {
	const struct code_profile *code;
	const struct attribution *attribution;
	struct wait_marks marks;
	uint64_t first_barrier_offset;
	uint8_t *kinds; /* by sample */
};

/* 0 unless the function is one of an OpenMP runtime's that has no symbol. */
static uint64_t offset_in_openmp(struct lock_search *search, int32_t path)
{
	const struct code_paths *tree = &search->code->tree;
	const struct code_function *function = path_function(tree, path);
	const char *plus = strrchr(function->name, '+');

	return plus && !function->is_named && function->object &&
			       text_starts_with(function->object, "libgomp")
		       ? strtoull(plus + 1, NULL, 16)
		       : 0;
}

/* Whether the application's code lies between the path's end and a frame of OpenMP further out. */
static bool is_inside_region(struct lock_search *search, int32_t path)
{
	return wait_marks_of(&search->marks, path_in_application(&search->code->tree, path)) &
	       MARK_OPENMP;
}

static bool is_waiting(const struct profile_stack_sample *sample)
{
	return sample->state == TIME_BLOCKED || sample->call != CALL_NONE ||
	       sample->work == WORK_SPIN;
}

/*
 * libgomp reaches its waits by tail calls to functions that are stripped of their names. Outside a
 * region it waits only at barriers, and its locks are linked before those.
 */
static uint64_t find_first_barrier(struct lock_search *search)
{
	uint64_t first = 0;

	array_each (sample, &search->code->profile->call_tree.samples) {
		int32_t path = search->code->tree.path_of_node[sample->node];
		uint64_t offset = offset_in_openmp(search, path);

		if (offset && (sample->work == WORK_SPIN || sample->call == CALL_LOCK) &&
		    !search->code->tree.paths.items[path].is_cut && !is_inside_region(search, path))
			first = first ? MIN(first, offset) : offset;
	}
	return first;
}

/* Queues, events and joins wait inside the standard library. `with lock:` does not. */
static bool is_python_lock(const struct code_paths *tree, int32_t path)
{
	int32_t owner = tree->paths.items[path].owner;

	if (text_is_in(path_function(tree, owner)->name, NAME_LIST("SemLock.__enter__")))
		owner = tree->paths.items[tree->paths.items[owner].parent].owner;
	return tree->paths.items[owner].frame == user_frame_of(tree, path);
}

/* Fetching a mutex's cache line from another core stalls its functions, which looks like work. */
static bool is_passing_mutex(struct lock_search *search, int32_t path)
{
	unsigned marks = wait_marks_of(&search->marks, path);

	return marks & MARK_MUTEX && !(marks & (MARK_CONDITION | MARK_POOL | MARK_HOUSEKEEPING |
						MARK_BARRIER | MARK_MONITOR | MARK_SEMAPHORE));
}

static bool is_counted_as_work(const struct lock_search *search,
			       const struct profile_stack_sample *sample)
{
	return !is_waiting(sample) &&
	       search->attribution->stacks->by_id[sample->stack].role != ROLE_THREADING;
}

static enum contention_kind kind_of(struct lock_search *search,
				    const struct profile_stack_sample *sample)
{
	const struct code_paths *tree = &search->code->tree;
	const struct profile *profile = search->code->profile;
	int32_t path = tree->path_of_node[sample->node];
	struct time_key key = {.stack = sample->stack,
			       .state = sample->state,
			       .call = sample->call,
			       .work = sample->work};
	enum part part = part_of_time(search->attribution->stacks, &key);

	if (!path || (part != PART_SYNCHRONIZATION && part != PART_COMPUTE) ||
	    is_housekeeping_thread(&profile->threads.items[sample->thread - 1]))
		return CONTENTION_NONE;
	if (part == PART_COMPUTE)
		return is_passing_mutex(search, path) ? CONTENTION_MUTEX : CONTENTION_NONE;

	unsigned marks = wait_marks_of(&search->marks, path);
	uint64_t offset = offset_in_openmp(search, path);
	bool is_called_by_python =
		path_function(tree, path_in_application(tree, path))->language == LANGUAGE_PYTHON;

	if (marks & MARK_MONITOR)
		return CONTENTION_MONITOR;
	if (marks & (MARK_CONDITION | MARK_POOL | MARK_HOUSEKEEPING | MARK_BARRIER))
		return CONTENTION_NONE;
	if (marks & MARK_CRITICAL ||
	    (offset && offset < search->first_barrier_offset && is_inside_region(search, path)))
		return CONTENTION_CRITICAL;
	if (marks & MARK_SEMAPHORE)
		return is_called_by_python && is_python_lock(tree, path) ? CONTENTION_PYTHON_LOCK
									 : CONTENTION_NONE;
	if (marks & MARK_MUTEX)
		return CONTENTION_MUTEX;
	return marks & MARK_SPIN_LOCK ||
			       (sample->work == WORK_SPIN && !path_function(tree, path)->role)
		       ? CONTENTION_SPIN
		       : CONTENTION_NONE;
}

static void spread(const struct profile *profile, const struct profile_stack_sample *sample,
		   double *by_bin)
{
	int first = MIN(sample->from_ns / profile->bin_ns, profile->bins - 1);
	int last =
		MIN(MAX(sample->to_ns - 1, sample->from_ns) / profile->bin_ns, profile->bins - 1);

	for (int bin = MAX(first, 0); bin <= last; bin++)
		by_bin[bin] += seconds(sample->ns) / (last - first + 1);
}

void contention_rank_frames(const struct code_paths *tree, struct tally *paths, int32_t *frames,
			    size_t count)
{
	TALLY(by_frame, tree->frames.count);
	double all_s = 0;

	for (int i = 0; i < WEIGHED_PATHS; i++) {
		struct tally_entry path = tally_take_largest(paths);

		if (path.id == NOTHING_LEFT)
			break;
		by_frame.seconds[user_frame_of(tree, path.id)] += path.seconds;
		all_s += path.seconds;
	}
	by_frame.seconds[0] = 0;
	for (size_t i = 0; i < count; i++) {
		struct tally_entry frame = tally_take_largest(&by_frame);

		frames[i] = frame.seconds > NOTABLE_CALLER_SHARE * all_s ? frame.id : 0;
	}
}

static void find_places(const struct lock_search *search, const bool *contends,
			struct contention *out)
{
	const struct code_paths *tree = &search->code->tree;
	const struct call_tree *stored = &search->code->profile->call_tree;
	TALLY(waiting, tree->paths.count);
	TALLY(working, tree->paths.count);

	array_each (sample, &stored->samples) {
		int32_t path = path_in_application(tree, tree->path_of_node[sample->node]);

		if (!contends[sample->thread])
			continue;
		if (search->kinds[sample - stored->samples.items] == out->kind)
			waiting.seconds[path] += seconds(sample->ns);
		else if (sample->call != CALL_LOCK && sample->work != WORK_SPIN)
			working.seconds[path] += seconds(sample->ns);
	}
	contention_rank_frames(tree, &waiting, out->callers, LISTED_LOCK_CALLERS);
	contention_rank_frames(tree, &working, &out->work, 1);
}

/* Fills in `contends`, by thread, and returns how many do. */
static int find_contenders(const struct lock_search *search, enum contention_kind kind,
			   bool *contends)
{
	const struct profile *profile = search->code->profile;
	AUTO_FREE double *at_lock_s = alloc_zeroed(profile->threads.count + 1, sizeof(double));
	double all_s = 0, contended_s = 0;
	int64_t encounters = 0;
	int count = 0;

	array_each (sample, &profile->call_tree.samples) {
		if (search->kinds[sample - profile->call_tree.samples.items] != kind)
			continue;
		at_lock_s[sample->thread] += seconds(sample->ns);
		all_s += seconds(sample->ns);
		encounters += sample->state == TIME_SAMPLED && !is_counted_as_work(search, sample);
		contended_s += is_waiting(sample) ? seconds(sample->ns) : 0;
	}
	array_each (thread, &profile->threads) {
		const struct thread_time *time = &search->attribution->threads[thread->id];

		contends[thread->id] = at_lock_s[thread->id] >
				       CONTENDING_SHARE * (time->running_s + time->blocked_s);
		count += contends[thread->id];
	}
	array_each (waker, &profile->wakers)
		if (contends[waker->key.thread] && waker->key.wake == WAKE_BY_LOCK)
			encounters += MIN(waker->count, FEWEST_ENCOUNTERS);
	return encounters >= FEWEST_ENCOUNTERS && contended_s > LEAST_CONTENDED_SHARE * all_s
		       ? count
		       : 0;
}

/* In a Rust pool that shares a receiver, the lock's holder waits for input, so all are idle. */
static double idle_behind_receiver_s(const struct lock_search *search, const bool *contends,
				     double threads)
{
	const struct code_paths *tree = &search->code->tree;
	AUTO_WAIT_MARKS struct wait_marks marks = wait_marks_new(tree);
	double receiving_s = 0;

	array_each (sample, &search->code->profile->call_tree.samples)
		if (contends[sample->thread] && sample->state == TIME_BLOCKED &&
		    wait_marks_of(&marks, tree->path_of_node[sample->node]) & MARK_RECEIVER)
			receiving_s += seconds(sample->ns);
	return receiving_s * (threads - 1);
}

static struct contention price(const struct lock_search *search, const struct job_budget *budget,
			       double cores, enum contention_kind kind)
{
	const struct profile *profile = search->code->profile;
	AUTO_FREE bool *contends = alloc_zeroed(profile->threads.count + 1, sizeof(*contends));
	struct contention found = {kind, .threads = find_contenders(search, kind, contends)};
	double at_lock_s[PROFILE_MAX_BINS] = {0}, alive_s[PROFILE_MAX_BINS] = {0};
	double passing_s[PROFILE_MAX_BINS] = {0}, all_passing_s = 0;
	double interpreted_s[PROFILE_MAX_BINS] = {0}, all_at_lock_s = 0, all_alive_s = 0;

	/* A lone thread that spins is polling. */
	if (found.threads < (kind == CONTENTION_SPIN ? 2 : 1))
		return (struct contention){0};
	array_each (sample, &profile->call_tree.samples) {
		if (!contends[sample->thread] ||
		    search->kinds[sample - profile->call_tree.samples.items] != kind)
			continue;
		spread(profile, sample, at_lock_s);
		if (is_counted_as_work(search, sample))
			spread(profile, sample, passing_s);
	}
	array_each (time, &profile->times)
		if (contends[time->key.thread] &&
		    (time->key.state == TIME_RUNNING || time->key.state == TIME_BLOCKED))
			alive_s[time->key.bin] += seconds(time->ns);
	/* Python's threads would take turns at the interpreter even without the lock. */
	array_each (time, &search->code->times)
		if (kind == CONTENTION_PYTHON_LOCK && time->is_interpreted &&
		    contends[time->thread] &&
		    !is_main_thread(profile, &profile->threads.items[time->thread - 1]))
			interpreted_s[time->bin] += time->seconds;
	for (int bin = 0; bin < profile->bins; bin++) {
		double width_s = bin_width_s(profile, bin);
		double needed_s = fmax((budget->bins[bin].working_s - passing_s[bin]) / cores,
				       interpreted_s[bin]);

		if (alive_s[bin] > 0)
			found.lost_s += fmax(
				fmin(width_s * at_lock_s[bin] / alive_s[bin], width_s - needed_s),
				0);
		all_at_lock_s += at_lock_s[bin];
		all_alive_s += alive_s[bin];
		all_passing_s += passing_s[bin];
	}
	if (all_alive_s - all_at_lock_s + all_passing_s < LEAST_WORK * found.lost_s ||
	    idle_behind_receiver_s(search, contends, found.threads) > all_at_lock_s / 2)
		return (struct contention){0};
	found.waiting_share = all_at_lock_s / all_alive_s;
	find_places(search, contends, &found);
	return found;
}

struct contention contention_find(const struct code_profile *code,
				  const struct attribution *attribution,
				  const struct job_budget *budget, double cores)
{
	const struct call_tree *stored = &code->profile->call_tree;
	struct lock_search search = {code, attribution, wait_marks_new(&code->tree),
				     .kinds = alloc_zeroed(stored->samples.count + 1, 1)};
	struct contention worst = {0};

	search.first_barrier_offset = find_first_barrier(&search);
	array_each (sample, &stored->samples)
		search.kinds[sample - stored->samples.items] = kind_of(&search, sample);
	for (int kind = CONTENTION_MUTEX; kind < CONTENTION_KIND_COUNT; kind++) {
		struct contention found = price(&search, budget, cores, kind);

		worst = found.lost_s > worst.lost_s ? found : worst;
	}
	wait_marks_free(&search.marks);
	free(search.kinds);
	return worst;
}
