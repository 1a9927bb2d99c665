#include "analysis/time/workers.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

/* A worker does useful work for at least this share of its life. */
#define WORKER_SHARE 0.05
/* A thread that wants a CPU for this share of its life competes for one, whatever it does there. */
#define COMPETING_SHARE 0.25
/* A service thread does less than this share of the work of its process's busiest thread. */
#define SERVICE_SHARE 0.5
#define DIGITS "0123456789"

struct thread_activity {
	double useful_s;
	double following_s; /* blocked at a pipe or a lock */
	bool is_worker, is_service;
};

/* In nanoseconds, from the first one's start to the last one's end. Empty while `to` is 0. */
struct lifetimes {
	int64_t from, to;
};

/* When a process had others that its main thread may have been waiting for. */
struct dependants {
	struct lifetimes children, threads, workers;
};

static double useful_s(const struct attribution *attribution, size_t row, bool is_main)
{
	struct row_time time = attributed_time(attribution, row);

	/* The last thread to exit frees the process's memory, even if it slept until then. */
	if (attribution->profile->times.items[row].key.call == CALL_EXIT)
		return 0;
	/* A GPU driver's own threads always wait for the device, so only the main thread counts. */
	if (time.is_wait)
		return time.part == PART_GPU && is_main ? time.seconds : 0;
	return time.part == PART_SYNCHRONIZATION ? 0 : time.seconds;
}

static struct thread_activity activity_of(const struct attribution *attribution,
					  const struct process_class *process,
					  const struct profile_thread *thread)
{
	const struct thread_time *time = &attribution->threads[thread->id];
	bool is_main = is_main_thread(attribution->profile, thread);
	struct thread_activity activity = {0};

	each_row_of (row, time) {
		const struct time_key *key = &attribution->profile->times.items[row].key;

		activity.useful_s += useful_s(attribution, row, is_main);
		if (key->state == TIME_BLOCKED &&
		    (key->call == CALL_LOCK || key->call == CALL_PIPE))
			activity.following_s += attributed_time(attribution, row).seconds;
	}
	/* Run-queue wait is left out of its life, or a starved thread would pass for a helper. */
	activity.is_worker =
		activity.useful_s >= WORKER_SHARE * (time->running_s + time->blocked_s) ||
		(is_main && process->rank != NO_RANK && process->has_mpi);
	return activity;
}

static void widen(struct lifetimes *lifetimes, int64_t from, int64_t to)
{
	lifetimes->from = lifetimes->to ? MIN(lifetimes->from, from) : from;
	lifetimes->to = MAX(lifetimes->to, to == STILL_RUNNING ? INT64_MAX : to);
}

static bool covers(const struct profile *profile, struct lifetimes lifetimes, int bin)
{
	return lifetimes.from < (bin + 1) * profile->bin_ns && lifetimes.to > bin * profile->bin_ns;
}

/* Indexed by process id. */
static struct dependants *find_dependants(const struct profile *profile,
					  const struct process_class *processes,
					  const struct thread_activity *activities)
{
	struct dependants *all = alloc_zeroed(profile->processes.count + 1, sizeof(*all));

	array_each (thread, &profile->threads) {
		if (is_main_thread(profile, thread))
			continue;
		widen(&all[thread->process].threads, thread->start_ns, thread->end_ns);
		if (activities[thread->id].is_worker)
			widen(&all[thread->process].workers, thread->start_ns, thread->end_ns);
	}
	array_each (process, &profile->processes)
		widen(&all[processes[process->id].forked_by].children, process->start_ns,
		      process->end_ns);
	return all;
}

/* The threads of one pool have the same name, apart from a number. */
static bool are_of_one_pool(const struct profile_thread *a, const struct profile_thread *b)
{
	size_t length = strcspn(a->name, DIGITS);

	return length == strcspn(b->name, DIGITS) && !strncmp(a->name, b->name, length);
}

/* Service threads work now and then for another, as a JVM's compilers and collectors do. */
static void mark_service_threads(const struct profile *profile, struct thread_activity *activities)
{
	AUTO_FREE int64_t *busiest = alloc_zeroed(profile->processes.count + 1, sizeof(*busiest));

	array_each (thread, &profile->threads)
		if (activities[thread->id].useful_s > activities[busiest[thread->process]].useful_s)
			busiest[thread->process] = thread->id;
	array_each (thread, &profile->threads) {
		struct thread_activity *activity = &activities[thread->id];
		int64_t other = busiest[thread->process];

		activity->is_service =
			other && activity->useful_s < SERVICE_SHARE * activities[other].useful_s &&
			!is_main_thread(profile, thread) &&
			!are_of_one_pool(thread, &profile->threads.items[other - 1]);
	}
}

/*
 * Excludes all waits of a thread that is no worker. A worker's are excluded in the bins in which it
 * only supervises the threads or processes that it started. A supervisor joins them or waits on a
 * condition; a thread that waits for a mutex is held up.
 */
static void exclude_helper_waits(const struct attribution *attribution,
				 const struct profile_thread *thread, bool is_worker,
				 const struct dependants *dependants, bool *is_excluded)
{
	const struct profile *profile = attribution->profile;
	const struct thread_time *total = &attribution->threads[thread->id];
	double wanted_s = total->running_s + total->runnable_s;
	/* The worse a job is oversubscribed, the less of its threads' time is useful. */
	bool competes = wanted_s >= COMPETING_SHARE * (wanted_s + total->blocked_s);
	double active_s[PROFILE_MAX_BINS] = {0};

	each_row_of (row, &attribution->threads[thread->id]) {
		const struct profile_time *time = &profile->times.items[row];

		if (time->key.state == TIME_RUNNING ||
		    (time->key.state == TIME_BLOCKED && !attributed_time(attribution, row).is_wait))
			active_s[time->key.bin] +=
				seconds(time->ns) *
				(part_of_time(attribution->stacks, &time->key) != PART_COUNT);
	}
	each_row_of (row, &attribution->threads[thread->id]) {
		const struct time_key *key = &profile->times.items[row].key;
		const struct stack_class *stack = &attribution->stacks->by_id[key->stack];
		struct lifetimes watched =
			key->call == CALL_LOCK ? dependants->threads : dependants->workers;
		bool has_dependants =
			covers(profile, dependants->children, key->bin) ||
			(is_main_thread(profile, thread) && covers(profile, watched, key->bin));
		bool supervises =
			has_dependants && key->state == TIME_BLOCKED && stack->role < ROLE_GPU &&
			!stack->has_threading_runtime && !stack->takes_mutex &&
			active_s[key->bin] < WORKER_SHARE * bin_width_s(profile, key->bin);
		/* In a shell pipeline, the stages that wait would outweigh the slowest stage. */
		bool is_in_pipeline = key->state == TIME_BLOCKED && key->call == CALL_PIPE &&
				      stack->role < ROLE_GPU;

		is_excluded[row] = attributed_time(attribution, row).is_wait &&
				   !(competes && key->state == TIME_RUNNABLE) &&
				   (!is_worker || supervises || is_in_pipeline);
	}
}

static bool is_plain_lock_wait(const struct attribution *attribution, size_t row)
{
	const struct time_key *key = &attribution->profile->times.items[row].key;
	const struct stack_class *stack = &attribution->stacks->by_id[key->stack];

	return key->state == TIME_BLOCKED && key->call == CALL_LOCK && stack->role < ROLE_GPU &&
	       !stack->has_threading_runtime;
}

/*
 * Outside OpenMP and MPI, an idle thread sleeps on a futex just as one that waits for a contended
 * lock does. Such a wait counts only if enough useful work follows it.
 */
static void exclude_idle_lock_waits(const struct attribution *attribution,
				    const struct profile_thread *thread, bool is_service,
				    bool *is_excluded)
{
	const struct profile_time *times = attribution->profile->times.items;
	const struct thread_time *rows = &attribution->threads[thread->id];
	bool is_main = is_main_thread(attribution->profile, thread);
	double credit_s = 0;

	for (size_t end = rows->end_row, first = end; end > rows->first_row; end = first) {
		while (first > rows->first_row &&
		       times[first - 1].key.bin == times[end - 1].key.bin)
			credit_s +=
				useful_s(attribution, --first, is_main) * (1 / WORKER_SHARE - 1);
		for (size_t row = first; row < end; row++) {
			if (!is_plain_lock_wait(attribution, row))
				continue;
			is_excluded[row] |= is_service || credit_s < seconds(times[row].ns);
			credit_s = fmax(credit_s - seconds(times[row].ns), 0);
		}
	}
}

/* A pool's thread that sleeps at a lock is between tasks, but a main thread always has more to do.
 */
static void mark_held_up(const struct attribution *attribution, const struct profile_thread *thread,
			 const struct thread_activity *activity, bool *holds_up_worker)
{
	double blocked_s = 0;

	each_row_of (row, &attribution->threads[thread->id])
		if (attribution->profile->times.items[row].key.state == TIME_BLOCKED)
			blocked_s += seconds(attribution->profile->times.items[row].ns);
	/* A shell passes for a worker only because waits for children are no part of its life. */
	if (!activity->is_worker || activity->is_service ||
	    activity->useful_s < WORKER_SHARE * blocked_s)
		return;
	each_row_of (row, &attribution->threads[thread->id])
		holds_up_worker[row] =
			attribution->profile->times.items[row].key.state == TIME_BLOCKED &&
			(is_main_thread(attribution->profile, thread) ||
			 !is_plain_lock_wait(attribution, row));
}

struct substitute {
	int depth;
	bool follows; /* it mostly waits at a pipe, or at a lock as Python does to join a thread */
	double useful_s;
	int64_t thread;
};

/* A parent mostly waits for its children, and a helper for the thread that does more. */
static int compare_substitutes(const void *first, const void *second)
{
	const struct substitute *a = first, *b = second;

	if (a->depth != b->depth)
		return ORDER(b->depth, a->depth);
	if (a->follows != b->follows)
		return ORDER(a->follows, b->follows);
	return ORDER(b->useful_s, a->useful_s) ?: ORDER(a->thread, b->thread);
}

struct workers workers_find(const struct attribution *attribution,
			    const struct process_class *processes)
{
	const struct profile *profile = attribution->profile;
	struct workers workers = {.is_excluded = alloc_zeroed(profile->times.count, sizeof(bool)),
				  .holds_up_worker =
					  alloc_zeroed(profile->times.count, sizeof(bool))};
	AUTO_FREE struct thread_activity *activities =
		alloc_zeroed(profile->threads.count + 1, sizeof(*activities));
	ARRAY(struct substitute) substitutes = {0};

	array_each (thread, &profile->threads)
		if (is_in_budget(profile, processes, thread->id))
			activities[thread->id] =
				activity_of(attribution, &processes[thread->process], thread);
	mark_service_threads(profile, activities);

	AUTO_FREE struct dependants *dependants = find_dependants(profile, processes, activities);

	array_each (thread, &profile->threads) {
		const struct thread_activity *activity = &activities[thread->id];
		bool follows =
			is_main_thread(profile, thread) &&
			activity->following_s > attribution->threads[thread->id].blocked_s / 2;

		if (!is_in_budget(profile, processes, thread->id))
			continue;
		exclude_helper_waits(attribution, thread, activity->is_worker,
				     &dependants[thread->process], workers.is_excluded);
		exclude_idle_lock_waits(attribution, thread, activity->is_service,
					workers.is_excluded);
		mark_held_up(attribution, thread, activity, workers.holds_up_worker);
		array_push(&substitutes, {processes[thread->process].depth, follows,
					  activity->useful_s, thread->id});
	}
	array_sort(&substitutes, compare_substitutes);
	array_each (substitute, &substitutes)
		array_push(&workers.substitutes, {substitute->thread});
	array_free(&substitutes);
	return workers;
}

void workers_free(struct workers *workers)
{
	free(workers->is_excluded);
	free(workers->holds_up_worker);
	array_free(&workers->substitutes);
}
