/*
 * Adds up the budget. Time on a CPU or in a file call always counts. Waiting counts only for the
 * threads that do the work, or a launcher's and a helper's would drown the rest. While no such
 * thread lives, the likeliest other one stands for the job.
 */
#include <string.h>
#include <sys/param.h>

#include "analysis/study.h"
#include "base/clock.h"

/* A worker is useful for at least this share of its life. */
#define WORKER_SHARE 0.05
/* A thread of another kind than its process's busiest serves that one, if it does less than this.
 */
#define SERVICE_SHARE 0.5
#define DIGITS "0123456789"

struct row_time {
	enum part part;
	double seconds;
	bool is_wait; /* counts only for a worker */
};

static struct row_time time_of_row(const struct study *study, size_t index)
{
	const struct profile_time *time = &study->profile->times.items[index];
	struct row_time row = {part_of_time(study, &time->key), seconds(time->ns), false};

	if (time->key.state == TIME_SAMPLED)
		row.seconds = study->sample_s[index];
	if (row.part == PART_COUNT ||
	    (time->key.state == TIME_RUNNING && study->threads[time->key.thread].is_estimated))
		return (struct row_time){PART_UNKNOWN, 0, false};
	row.is_wait = time->key.state == TIME_RUNNABLE ||
		      (time->key.state == TIME_BLOCKED && row.part != PART_IO);
	return row;
}

/* Queueing has no stack. In each bin it goes to MPI's set-up as the thread's other time does. */
static double queued_in_setup_s(const struct study *study, const struct thread_study *thread)
{
	const struct profile_time *times = study->profile->times.items;
	size_t end = thread->first_time + thread->time_count;
	double total_s = 0, share = 0;

	for (size_t i = thread->first_time; i < end;) {
		double queued_s = 0, placed_s = 0, setup_s = 0;

		for (int bin = times[i].key.bin; i < end && times[i].key.bin == bin; i++) {
			double spent_s = time_of_row(study, i).seconds;

			if (times[i].key.state == TIME_RUNNABLE) {
				queued_s += spent_s;
				continue;
			}
			placed_s += spent_s;
			if (study->stacks[times[i].key.stack].role == ROLE_MPI_SETUP)
				setup_s += spent_s;
		}
		share = placed_s ? setup_s / placed_s : share;
		total_s += queued_s * share;
	}
	return total_s;
}

/* Whichever thread ends last frees the process's memory, though it may have slept until then. */
static double useful_s(const struct study *study, size_t index, bool is_first)
{
	struct row_time time = time_of_row(study, index);

	if (study->profile->times.items[index].key.call == CALL_EXIT)
		return 0;
	/* A driver's own threads wait for the device too, for all of their lives. */
	if (time.is_wait)
		return time.part == PART_GPU && is_first ? time.seconds : 0;
	return time.part == PART_SYNCHRONIZATION ? 0 : time.seconds;
}

static void judge(struct study *study, const struct profile_thread *row)
{
	const struct process_study *process = &study->processes[row->process];
	struct thread_study *thread = &study->threads[row->id];
	bool is_first = is_first_thread(study->profile, row);

	for (size_t i = thread->first_time; i < thread->first_time + thread->time_count; i++) {
		const struct time_key *key = &study->profile->times.items[i].key;
		const struct stack_meaning *stack = &study->stacks[key->stack];
		struct row_time time = time_of_row(study, i);

		thread->useful_s += useful_s(study, i, is_first);
		if (key->state == TIME_BLOCKED &&
		    (key->call == CALL_LOCK || key->call == CALL_PIPE))
			thread->dependent_s += time.seconds;
		thread->has_mpi |= stack->has_mpi;
		if (stack->role == ROLE_MPI_SETUP && key->state == TIME_SAMPLED)
			thread->setup_running_s += time.seconds;
		if (stack->role == ROLE_MPI_SETUP)
			thread->setup_s += time.seconds;
		else if (stack->role >= ROLE_COMMUNICATION && key->state == TIME_BLOCKED)
			thread->mpi_blocked_s += time.seconds;
		else if (stack->role >= ROLE_COMMUNICATION)
			thread->mpi_running_s += time.seconds;
	}
	thread->setup_queued_s = thread->setup_s ? queued_in_setup_s(study, thread) : 0;
	thread->setup_s += thread->setup_queued_s;
	/* Queueing is no part of that life, or a starved thread would pass for a helper. */
	thread->is_worker =
		thread->useful_s >= WORKER_SHARE * (thread->running_s + thread->blocked_s) ||
		(is_first && process->rank != NO_RANK && process->has_mpi);
}

static void add(struct study *study, size_t index, enum part part, double amount_s)
{
	const struct time_key *key = &study->profile->times.items[index].key;

	study->threads[key->thread].budget.seconds[part] += amount_s;
	study->bins[key->bin].budget.seconds[part] += amount_s;
	if (key->state == TIME_SAMPLED)
		study->bins[key->bin].sampled.seconds[part] += amount_s;
	/* Whatever a wait was for, it was no work. */
	if (part == PART_UNKNOWN && key->state == TIME_BLOCKED)
		part = PART_IDLE;
	if (study->threads[key->thread].lane)
		study->threads[key->thread].lane[key->bin].seconds[part] += amount_s;
}

static void widen(struct interval *interval, int64_t from, int64_t to)
{
	interval->from = interval->to ? MIN(interval->from, from) : from;
	interval->to = MAX(interval->to, to == STILL_RUNNING ? INT64_MAX : to);
}

static void find_dependants(struct study *study)
{
	const struct profile *profile = study->profile;

	array_each (row, &profile->threads) {
		struct process_study *process = &study->processes[row->process];

		if (is_first_thread(profile, row))
			continue;
		widen(&process->with_threads, row->start_ns, row->end_ns);
		if (study->threads[row->id].is_worker)
			widen(&process->with_workers, row->start_ns, row->end_ns);
	}
	array_each (row, &profile->processes)
		widen(&study->processes[study->processes[row->id].forker].with_children,
		      row->start_ns, row->end_ns);
}

/* The threads of a pool share a name, but for a number. */
static bool are_namesakes(const struct profile_thread *a, const struct profile_thread *b)
{
	size_t length = strcspn(a->name, DIGITS);

	return length == strcspn(b->name, DIGITS) && !strncmp(a->name, b->name, length);
}

/* Such as a JVM's compilers and collectors, which are called on now and then. */
static void find_service_threads(struct study *study)
{
	const struct profile *profile = study->profile;
	AUTO_FREE int64_t *busiest = alloc_zeroed(profile->processes.count + 1, sizeof(*busiest));

	array_each (row, &profile->threads)
		if (study->threads[row->id].useful_s >
		    study->threads[busiest[row->process]].useful_s)
			busiest[row->process] = row->id;
	array_each (row, &profile->threads) {
		struct thread_study *thread = &study->threads[row->id];
		int64_t other = busiest[row->process];

		thread->is_service =
			other &&
			thread->useful_s < SERVICE_SHARE * study->threads[other].useful_s &&
			!is_first_thread(profile, row) &&
			!are_namesakes(row, &profile->threads.items[other - 1]);
	}
}

static bool covers(const struct profile *profile, struct interval interval, int bin)
{
	return interval.from < (bin + 1) * profile->bin_ns && interval.to > bin * profile->bin_ns;
}

/* A thread that worked at first may go on to do nothing but watch those that it started. */
static void mark_left_out_waits(struct study *study, const struct profile_thread *row)
{
	const struct profile *profile = study->profile;
	const struct thread_study *thread = &study->threads[row->id];
	const struct process_study *process = &study->processes[row->process];
	size_t end = thread->first_time + thread->time_count;
	double active_s[PROFILE_MAX_BINS] = {0};

	for (size_t i = thread->first_time; i < end; i++) {
		const struct profile_time *time = &profile->times.items[i];

		if (time->key.state == TIME_RUNNING ||
		    (time->key.state == TIME_BLOCKED && !time_of_row(study, i).is_wait))
			active_s[time->key.bin] +=
				seconds(time->ns) * (part_of_time(study, &time->key) != PART_COUNT);
	}
	for (size_t i = thread->first_time; i < end; i++) {
		const struct time_key *key = &profile->times.items[i].key;
		const struct stack_meaning *stack = &study->stacks[key->stack];
		struct interval watched =
			key->call == CALL_LOCK ? process->with_threads : process->with_workers;
		bool has_dependants =
			covers(profile, process->with_children, key->bin) ||
			(is_first_thread(profile, row) && covers(profile, watched, key->bin));
		bool supervises =
			has_dependants && key->state == TIME_BLOCKED && stack->role < ROLE_GPU &&
			!stack->has_threading_runtime &&
			active_s[key->bin] < WORKER_SHARE * bin_width_s(profile, key->bin);

		/* In a pipeline, the stages that wait would outvote the one that holds them up. */
		bool is_in_pipeline = key->state == TIME_BLOCKED && key->call == CALL_PIPE &&
				      stack->role < ROLE_GPU;

		study->is_left_out[i] = time_of_row(study, i).is_wait &&
					(!thread->is_worker || supervises || is_in_pipeline);
	}
}

/* Outside OpenMP and MPI, a thread with nothing to do sleeps at a lock just as a hindered one does.
 */
static bool is_plain_lock_wait(const struct study *study, size_t index)
{
	const struct time_key *key = &study->profile->times.items[index].key;
	const struct stack_meaning *stack = &study->stacks[key->stack];

	return key->state == TIME_BLOCKED && key->call == CALL_LOCK && stack->role < ROLE_GPU &&
	       !stack->has_threading_runtime;
}

/* A wait has held work up only if enough of that follows it. */
static void mark_fruitless_waits(struct study *study, const struct profile_thread *row)
{
	const struct profile_time *times = study->profile->times.items;
	const struct thread_study *thread = &study->threads[row->id];
	bool is_first = is_first_thread(study->profile, row);
	double credit_s = 0;

	for (size_t end = thread->first_time + thread->time_count, first = end;
	     end > thread->first_time; end = first) {
		while (first > thread->first_time &&
		       times[first - 1].key.bin == times[end - 1].key.bin)
			credit_s += useful_s(study, --first, is_first) * (1 / WORKER_SHARE - 1);
		for (size_t i = first; i < end; i++) {
			if (!is_plain_lock_wait(study, i))
				continue;
			study->is_left_out[i] |=
				thread->is_service || credit_s < seconds(times[i].ns);
			credit_s = fmax(credit_s - seconds(times[i].ns), 0);
		}
	}
}

static void add_thread(struct study *study, const struct profile_thread *row, double *covered_s)
{
	const struct thread_study *thread = &study->threads[row->id];

	for (size_t i = thread->first_time; i < thread->first_time + thread->time_count; i++) {
		const struct profile_time *stored = &study->profile->times.items[i];
		struct bin_study *bin = &study->bins[stored->key.bin];
		struct row_time time = time_of_row(study, i);
		struct memory_shares shares = {0};

		if (study->is_left_out[i])
			continue;
		if (stored->key.state == TIME_RUNNING && thread->is_estimated)
			bin->estimated_s += seconds(stored->ns);
		if (time.part == PART_COMPUTE)
			shares = memory_shares(study, row->process, stored->key.bin);
		add(study, i, PART_MEMORY, time.seconds * shares.beyond_cache);
		add(study, i, PART_UNKNOWN, time.seconds * shares.unknown);
		add(study, i, time.part,
		    time.seconds * fmax(1 - shares.beyond_cache - shares.unknown, 0));
		if (stored->key.state != TIME_SAMPLED &&
		    part_of_time(study, &stored->key) != PART_COUNT)
			covered_s[stored->key.bin] += seconds(stored->ns);
		if (stored->key.state != TIME_BLOCKED && time.part != PART_SYNCHRONIZATION &&
		    time.part != PART_COMMUNICATION && time.part != PART_CPU_WAIT)
			bin->working_s += time.seconds;
	}
}

static void stand_in(struct study *study, const struct thread_study *thread, double *covered_s)
{
	for (size_t i = thread->first_time; i < thread->first_time + thread->time_count; i++) {
		int bin = study->profile->times.items[i].key.bin;
		struct row_time time = time_of_row(study, i);
		double taken_s =
			fmin(time.seconds, bin_width_s(study->profile, bin) - covered_s[bin]);

		if (!study->is_left_out[i] || taken_s <= 0)
			continue;
		add(study, i, time.part, taken_s);
		covered_s[bin] += taken_s;
	}
}

struct candidate {
	int depth;
	bool follows; /* it mostly waits at a pipe or, as Python does to join a thread, at a lock */
	double useful_s;
	int64_t thread;
};

/* A parent mostly waits for its children, and a helper for the thread that does more. */
static int compare_candidates(const void *first, const void *second)
{
	const struct candidate *a = first, *b = second;

	if (a->depth != b->depth)
		return ORDER(b->depth, a->depth);
	if (a->follows != b->follows)
		return ORDER(a->follows, b->follows);
	return ORDER(b->useful_s, a->useful_s) ?: ORDER(a->thread, b->thread);
}

static struct candidate candidate_of(const struct study *study, const struct profile_thread *row)
{
	const struct thread_study *thread = &study->threads[row->id];

	return (struct candidate){
		.depth = study->processes[row->process].depth,
		.follows = is_first_thread(study->profile, row) &&
			   thread->dependent_s > thread->blocked_s / 2,
		.useful_s = thread->useful_s,
		.thread = row->id,
	};
}

void study_workers(struct study *study)
{
	const struct profile *profile = study->profile;
	double covered_s[PROFILE_MAX_BINS] = {0};
	ARRAY(struct candidate) candidates = {0};

	study->is_left_out = alloc_zeroed(profile->times.count, sizeof(bool));
	array_each (row, &profile->threads)
		if (is_in_budget(study, row->id))
			judge(study, row);
	find_dependants(study);
	find_service_threads(study);
	array_each (row, &profile->threads) {
		if (!is_in_budget(study, row->id))
			continue;
		mark_left_out_waits(study, row);
		mark_fruitless_waits(study, row);
		add_thread(study, row, covered_s);
		array_push(&candidates, candidate_of(study, row));
	}
	/* Estimates can move between bins, and the scheduler's total cannot. */
	for (int bin = 0; bin < profile->bins; bin++)
		study->bins[bin].working_s =
			fmin(study->bins[bin].working_s, study->bins[bin].running_s);
	array_sort(&candidates, compare_candidates);
	array_each (candidate, &candidates)
		stand_in(study, &study->threads[candidate->thread], covered_s);
	array_free(&candidates);
}
