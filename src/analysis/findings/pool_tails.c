#include "analysis/findings/pool_tails.h"

#include "analysis/findings/parallel_work.h"
#include "base/clock.h"

/* A thread is at work in a bin if it is runnable for this share of it. */
#define BUSY_SHARE 0.25
/* The others together have at least this share of its work, or the job is simply serial. */
#define LEAST_OTHERS_SHARE 0.15
/* In the tail, the job uses at most this share of the cores that the pool did. */
#define MOST_TAIL_LOAD 0.7
/* Threads that work for more of the tail still get tasks, as in each step of a loop. */
#define MOST_OTHERS_IN_TAIL 0.03

static struct pool_task task_of_thread(const struct diagnosis *job,
				       const struct profile_thread *thread)
{
	const struct profile *profile = job->profile;
	struct pool_task task = {thread->process, true, thread->id,
				 .start_s = seconds(thread->start_ns)};
	double in_bin_s = 0;
	int bin = -1;

	each_row_of (row, &job->attribution->threads[thread->id]) {
		const struct profile_time *time = &profile->times.items[row];

		if (!row_is_active(time))
			continue;
		in_bin_s = seconds(time->ns) + (time->key.bin == bin ? in_bin_s : 0);
		bin = time->key.bin;
		task.active_s += seconds(time->ns);
		if (in_bin_s >= BUSY_SHARE * bin_width_s(profile, bin))
			task.end_s = bin_start_s(profile, bin + 1);
	}
	if (thread->end_ns != STILL_RUNNING)
		task.end_s = fmin(task.end_s, seconds(thread->end_ns));
	task.end_s = fmax(task.end_s, task.start_s);
	task.busiest_s = task.active_s;
	return task;
}

static void add_to_task(struct pool_task *sum, const struct pool_task *more)
{
	if (more->busiest_s > sum->busiest_s) {
		sum->thread = more->thread;
		sum->busiest_s = more->busiest_s;
	}
	sum->active_s += more->active_s;
	sum->end_s = fmax(sum->end_s, more->end_s);
}

static int compare_tasks(const void *first, const void *second)
{
	const struct pool_task *a = first, *b = second;

	return ORDER(a->parent, b->parent)   ?: ORDER(a->is_thread, b->is_thread)
					     ?: ORDER(a->start_s, b->start_s);
}

task_list pool_tasks_list(const struct diagnosis *job)
{
	const struct profile *profile = job->profile;
	AUTO_FREE struct pool_task *trees =
		alloc_zeroed(profile->processes.count + 1, sizeof(*trees));
	task_list tasks = {0};

	array_each (thread, &profile->threads) {
		struct pool_task task = task_of_thread(job, thread);

		if (!is_in_budget(profile, job->processes, thread->id) ||
		    job->processes[thread->process].world_size > 1 || thread_serves_runtime(thread))
			continue;
		add_to_task(&trees[thread->process], &task);
		if (!is_main_thread(profile, thread) && task.end_s > task.start_s)
			array_push(&tasks, task);
	}
	for (size_t id = profile->processes.count; id > 0; id--) {
		const struct profile_process *process = &profile->processes.items[id - 1];

		add_to_task(&trees[process->parent], &trees[id]);
		trees[id].parent = process->parent;
		trees[id].start_s = seconds(process->start_ns);
		if (process->parent && process->origin != ORIGIN_EXEC && trees[id].thread &&
		    trees[id].end_s > trees[id].start_s)
			array_push(&tasks, trees[id]);
	}
	array_sort(&tasks, compare_tasks);
	return tasks;
}

static struct task_pool describe_pool(const struct diagnosis *job, const struct pool_task *first,
				      const struct pool_task *end)
{
	struct task_pool pool = {first, end, first, .start_s = INFINITY};
	double covered_s = INFINITY;

	each_task (task, &pool)
		pool.last = task->end_s > pool.last->end_s ? task : pool.last;
	each_task (task, &pool) {
		/* A pool's own threads hand out the tasks, and are active now and then. */
		if (task->active_s < BUSY_SHARE * length_of(task))
			continue;
		/* Time without any task is not the pool's, as after an engine's early `uname`. */
		if (isinf(covered_s))
			pool.start_s = covered_s = task->start_s;
		else if (task != pool.last || task + 1 < end)
			pool.start_s += fmax(task->start_s - covered_s, 0);
		covered_s = fmax(covered_s, task->end_s);
		if (task == pool.last)
			continue;
		pool.others_end_s = fmax(pool.others_end_s, task->end_s);
		pool.others_s += length_of(task);
	}

	double busy_s = pool.others_s + fmax(pool.others_end_s - pool.last->start_s, 0);

	if (pool.others_s >= LEAST_OTHERS_SHARE * length_of(pool.last) &&
	    pool.last->active_s >= length_of(pool.last) / 2)
		pool.width =
			fmin(round(busy_s / (pool.others_end_s - pool.start_s)), usable_cpus(job));
	return pool;
}

static double cores_between(const struct diagnosis *job, double from_s, double to_s)
{
	const struct profile *profile = job->profile;
	double working_s = 0;

	for (int bin = 0; bin < profile->bins; bin++)
		working_s += job->budget->bins[bin].working_s / bin_width_s(profile, bin) *
			     fmax(fmin(to_s, bin_start_s(profile, bin + 1)) -
					  fmax(from_s, bin_start_s(profile, bin)),
				  0);
	return working_s / (to_s - from_s);
}

static bool have_others_stopped(const struct diagnosis *job, const struct task_pool *pool)
{
	const struct profile *profile = job->profile;

	array_each (thread, &profile->threads) {
		double active_s = 0;

		if (!pool->last->is_thread || thread->process != pool->last->parent ||
		    thread->id == pool->last->thread || thread_serves_runtime(thread))
			continue;
		each_row_of (row, &job->attribution->threads[thread->id]) {
			const struct profile_time *time = &profile->times.items[row];

			if (time->key.state == TIME_RUNNING &&
			    bin_start_s(profile, time->key.bin - 1) > tail_start_s(pool) &&
			    bin_start_s(profile, time->key.bin + 1) < pool->last->end_s)
				active_s += seconds(time->ns);
		}
		if (active_s > MOST_OTHERS_IN_TAIL * tail_s(pool))
			return false;
	}
	return true;
}

static bool are_siblings(const struct pool_task *a, const struct pool_task *b)
{
	return a->parent == b->parent && a->is_thread == b->is_thread;
}

/* A wave ends at a moment when none of the parent's tasks runs, as before a link step. */
static const struct pool_task *end_of_wave(const struct pool_task *first,
					   const struct pool_task *limit)
{
	const struct pool_task *task = first + 1;

	for (double end_s = first->end_s;
	     task < limit && are_siblings(task, first) && task->start_s < end_s; task++)
		end_s = fmax(end_s, task->end_s);
	return task;
}

static int compare_savings(const void *first, const void *second)
{
	return ORDER(split_saving_s(second), split_saving_s(first));
}

pool_list pool_tails_find(const struct diagnosis *job, const task_list *tasks, double least_s)
{
	pool_list pools = {0};

	for (size_t start = 0, first = 0, end; first < tasks->count; first = end) {
		const struct pool_task *wave = &tasks->items[first];
		double longest_s = 0;

		end = end_of_wave(wave, tasks->items + tasks->count) - tasks->items;
		for (size_t i = first; i < end; i++)
			longest_s = fmax(longest_s, length_of(&tasks->items[i]));
		/* A scheduler's waves are chance: its slots came free together. */
		if (!are_siblings(wave, &tasks->items[start]) ||
		    !(is_driven_by(job, wave, RULE_ENGINES) || is_driven_by(job, wave, QUEUES)))
			start = first;

		struct task_pool pool =
			longest_s > least_s
				? describe_pool(job, &tasks->items[start], tasks->items + end)
				: (struct task_pool){0};

		/* A long serial step ends the pool. */
		start = end == first + 1 && longest_s > least_s ? end : start;
		if (pool.last && split_saving_s(&pool) > least_s &&
		    cores_between(job, tail_start_s(&pool), pool.last->end_s) <=
			    MOST_TAIL_LOAD * pool.width &&
		    have_others_stopped(job, &pool))
			array_push(&pools, pool);
	}
	array_sort(&pools, compare_savings);
	return pools;
}
