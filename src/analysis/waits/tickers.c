#include "analysis/waits/tickers.h"

#include "analysis/code/user_code.h"
#include "analysis/facts/queries.h"
#include "base/clock.h"
#include "base/map.h"

#define LONGEST_CYCLE 64
#define MOST_UNTIMED_SHARE 0.1
/* Starting a thread takes less. */
#define SHORTEST_RELEASED_S 0.05
/* The readers and the writers of one lock wait on neighbouring words. */
#define WORD_BYTES 4
#define FEWEST_EARLIER_WAITS 8
#define EARLIER_WAIT_NS (100 * MILLISECOND_NS)

struct process_waits {
	int locks, awake;
	bool has_sleeper;  /* an awake thread that is no ticker */
	bool has_released; /* an awake thread once ended a stuck thread's wait */
	bool is_in_mpi;	   /* its main thread is */
	bool has_orphaned_mutex;
};

struct numbered_thread {
	struct thread_number {
		int64_t process, tid;
	} key;
	const struct profile_thread *thread;
};

struct awaited_word {
	struct word_key {
		int64_t process;
		uint64_t address;
	} key;
};

struct inquiry {
	const struct profile *profile;
	const struct attribution *attribution;
	const struct standstill *standstill;
	struct wait_marks *marks;
	struct map numbered;
	const struct stuck_thread **stuck; /* by thread, or NULL */
	bool *is_awake;			   /* by thread */
	struct process_waits *processes;   /* by id */
};

static const struct profile_thread *thread_of(const struct inquiry *inquiry, int64_t id)
{
	return &inquiry->profile->threads.items[id - 1];
}

static struct process_waits *waits_of(const struct inquiry *inquiry, int64_t thread)
{
	return &inquiry->processes[thread_of(inquiry, thread)->process];
}

enum wakefulness {
	SLEEPS,
	TICKS,
	MOVES_DATA
};

static enum wakefulness activity_of(const struct inquiry *inquiry, int64_t thread)
{
	const struct profile *profile = inquiry->profile;
	const struct standstill *standstill = inquiry->standstill;
	double untimed_s = 0;
	bool has_run = false;

	each_row_of (row, &inquiry->attribution->threads[thread]) {
		const struct profile_time *time = &profile->times.items[row];

		if (time->key.bin * profile->bin_ns < standstill->from_ns ||
		    (time->key.bin + 1) * profile->bin_ns > standstill->to_ns)
			continue;
		has_run |= time->key.state == TIME_RUNNING && time->ns;
		if (time->key.state == TIME_BLOCKED && time->key.call != CALL_SLEEP &&
		    time->key.call != CALL_LOCK && time->key.call != CALL_CHILD)
			untimed_s += seconds(time->ns);
	}
	if (!has_run)
		return SLEEPS;
	return untimed_s > MOST_UNTIMED_SHARE * seconds(standstill->to_ns - standstill->from_ns)
		       ? MOVES_DATA
		       : TICKS;
}

/* NULL unless the wait is known to be for one thread. */
static const struct profile_thread *holder_of(struct inquiry *inquiry,
					      const struct stuck_thread *stuck)
{
	if (!stuck || !stuck->wait || !stuck->wait->holder ||
	    (stuck->wait->lock && !(wait_marks_of(inquiry->marks, stuck->path) & MARK_MUTEX)))
		return NULL;

	const struct numbered_thread *found =
		map_find(&inquiry->numbered,
			 &(struct thread_number){thread_of(inquiry, stuck->thread)->process,
						 stuck->wait->holder});

	return found ? found->thread : NULL;
}

static bool is_in_cycle(struct inquiry *inquiry, const struct stuck_thread *first)
{
	const struct profile_thread *holder = holder_of(inquiry, first);

	for (int steps = 0; holder && steps < LONGEST_CYCLE; steps++) {
		if (holder->id == first->thread)
			return steps > 0;
		holder = holder_of(inquiry, inquiry->stuck[holder->id]);
	}
	return false;
}

/* Python's conditions, queues and joins are made of locks too, but in its library. */
static bool is_at_lock(struct inquiry *inquiry, int32_t path)
{
	const struct code_paths *tree = inquiry->marks->tree;
	unsigned marks = wait_marks_of(inquiry->marks, path);

	if (!path || marks & MARK_CONDITION)
		return false;
	return marks & (MARK_MUTEX | MARK_CRITICAL) ||
	       function_is_users_python(path_function(tree, tree->paths.items[path].owner));
}

static bool is_new_lock(struct map *words, int64_t process, uint64_t address)
{
	bool is_new = true;

	for (int offset = -WORD_BYTES; offset <= WORD_BYTES; offset += WORD_BYTES)
		is_new &= !map_find(words, &(struct word_key){process, address + offset});
	map_obtain(words, &(struct word_key){process, address});
	return is_new;
}

/* Counts the different locks whose holder is not known. */
static void count_locks(struct inquiry *inquiry)
{
	CLEANUP(map_clear) struct map words = MAP_OF(struct awaited_word, key);

	array_each (stuck, &inquiry->standstill->threads) {
		const struct profile_thread *thread = thread_of(inquiry, stuck->thread);
		const struct profile_thread *holder = holder_of(inquiry, stuck);
		struct process_waits *process = waits_of(inquiry, stuck->thread);

		process->is_in_mpi |=
			stuck->at == STUCK_IN_MPI && is_main_thread(inquiry->profile, thread);
		if (!stuck->wait)
			continue;
		if (holder)
			process->has_orphaned_mutex |=
				holder == thread || (holder->end_ns != STILL_RUNNING &&
						     holder->end_ns < stuck->wait->from_ns);
		else if (stuck->at == STUCK_AT_MONITOR)
			/* HotSpot gives a timeout to only one of the threads at each monitor. */
			process->locks += stuck->wait->awaited == AWAITS_TIMER;
		else if (stuck->at == STUCK_AT_LOCK && stuck->wait->lock &&
			 is_at_lock(inquiry, stuck->path))
			process->locks += is_new_lock(&words, thread->process, stuck->wait->lock);
	}
}

/* A wait that is no longer than the waker's own work may have been for Python's global lock. */
static void find_releases(struct inquiry *inquiry)
{
	array_each (row, &inquiry->profile->wakers) {
		const struct thread_time *waker = &inquiry->attribution->threads[row->key.waker];

		if (inquiry->stuck[row->key.thread] && inquiry->is_awake[row->key.waker] &&
		    seconds(row->ns) > SHORTEST_RELEASED_S + waker->running_s + waker->runnable_s)
			waits_of(inquiry, row->key.thread)->has_released = true;
	}
}

/* A poller may hold one lock, but a deadlock needs two, and leaves one that no ticker can hold. */
static bool seems_deadlocked(const struct process_waits *process)
{
	return !process->has_sleeper && !process->has_released &&
	       (process->has_orphaned_mutex ||
		(process->locks > 1 && process->locks > process->awake));
}

/* Then it is the last of several workers that poll, and will deliver as the others did. */
static bool ticker_has_peers(const struct inquiry *inquiry)
{
	const struct code_paths *tree = inquiry->marks->tree;
	AUTO_FREE bool *is_tick = alloc_zeroed(tree->paths.count + 1, sizeof(bool));

	array_each (sample, &inquiry->profile->call_tree.samples)
		is_tick[tree->path_of_node[sample->node]] |=
			inquiry->is_awake[sample->thread] && sample->state == TIME_BLOCKED &&
			sample->to_ns > inquiry->standstill->from_ns;
	array_each (sample, &inquiry->profile->call_tree.samples)
		if (sample->node && !inquiry->is_awake[sample->thread] &&
		    is_tick[tree->path_of_node[sample->node]])
			return true;
	return false;
}

static bool all_wait_as_before(struct inquiry *inquiry)
{
	AUTO_FREE bool *was_fed = alloc_zeroed(inquiry->profile->threads.count + 1, sizeof(bool));
	AUTO_FREE bool *has_waited =
		alloc_zeroed(inquiry->profile->threads.count + 1, sizeof(bool));
	bool has_any = false;

	array_each (row, &inquiry->profile->wakers)
		was_fed[row->key.thread] |= row->key.waker && row->count >= FEWEST_EARLIER_WAITS &&
					    seconds(row->ns) > SHORTEST_RELEASED_S;
	array_each (sample, &inquiry->profile->call_tree.samples) {
		const struct stuck_thread *stuck = inquiry->stuck[sample->thread];

		has_waited[sample->thread] |=
			stuck && stuck->wait && stuck->path && sample->state == TIME_BLOCKED &&
			inquiry->marks->tree->path_of_node[sample->node] == stuck->path &&
			sample->from_ns < stuck->wait->from_ns - EARLIER_WAIT_NS;
	}
	array_each (stuck, &inquiry->standstill->threads) {
		const struct profile_long_wait *wait = stuck->wait;

		if (stuck->at == STUCK_IN_POOL ||
		    wait_marks_of(inquiry->marks, stuck->path) & MARK_JOIN ||
		    (wait && (wait->awaited == AWAITS_CHILD || (wait->holder && !wait->lock))))
			continue;
		if (!has_waited[stuck->thread] || !was_fed[stuck->thread] ||
		    holder_of(inquiry, stuck) || waits_of(inquiry, stuck->thread)->has_released)
			return false;
		has_any = true;
	}
	return has_any;
}

static enum hang_evidence weigh(struct inquiry *inquiry, const awake_thread_list *awake)
{
	bool all_tick_aside = true, all_beside_mpi = true;

	count_locks(inquiry);
	find_releases(inquiry);
	array_each (one, awake) {
		struct process_waits *process = waits_of(inquiry, one->thread);
		enum wakefulness activity = activity_of(inquiry, one->thread);
		bool ticks_aside =
			activity == TICKS &&
			!is_main_thread(inquiry->profile, thread_of(inquiry, one->thread));

		if (activity == MOVES_DATA && !one->is_watcher)
			return EVIDENCE_NONE;
		process->awake++;
		process->has_sleeper |= activity != TICKS;
		all_tick_aside &= ticks_aside;
		all_beside_mpi &= one->is_watcher ||
				  (ticks_aside && process->is_in_mpi && !one->has_used_mpi);
	}
	array_each (stuck, &inquiry->standstill->threads)
		if (is_in_cycle(inquiry, stuck))
			return EVIDENCE_CYCLE;
	array_each (process, &inquiry->profile->processes)
		if (seems_deadlocked(&inquiry->processes[process->id]) ||
		    (all_beside_mpi && inquiry->processes[process->id].is_in_mpi))
			return EVIDENCE_LIKELY;
	return all_tick_aside && !ticker_has_peers(inquiry) && all_wait_as_before(inquiry)
		       ? EVIDENCE_HABIT
		       : EVIDENCE_NONE;
}

enum hang_evidence evidence_despite(const awake_thread_list *awake,
				    const struct standstill *standstill,
				    const struct attribution *attribution, struct wait_marks *marks)
{
	const struct profile *profile = attribution->profile;
	struct inquiry inquiry = {
		profile,
		attribution,
		standstill,
		marks,
		MAP_OF(struct numbered_thread, key),
		alloc_zeroed(profile->threads.count + 1, sizeof(void *)),
		alloc_zeroed(profile->threads.count + 1, sizeof(bool)),
		alloc_zeroed(profile->processes.count + 1, sizeof(struct process_waits))};

	array_each (thread, &profile->threads) {
		struct numbered_thread *entry = map_obtain(
			&inquiry.numbered, &(struct thread_number){thread->process, thread->tid});

		entry->thread = thread;
	}
	array_each (stuck, &standstill->threads)
		inquiry.stuck[stuck->thread] = stuck;
	array_each (one, awake)
		inquiry.is_awake[one->thread] = true;

	enum hang_evidence evidence = weigh(&inquiry, awake);

	map_clear(&inquiry.numbered);
	free(inquiry.stuck);
	free(inquiry.is_awake);
	free(inquiry.processes);
	return evidence;
}
