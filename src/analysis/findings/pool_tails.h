/*
 * A task is a child process with all its descendants, or a thread. The tasks that one process
 * started, and that overlap in time, are a pool. A pool's worker is one task here, although it runs
 * many in turn.
 */
#pragma once

#include "analysis/findings/diagnosis.h"
#include "base/text.h"

#define RULE_ENGINES                                                                               \
	NAME_LIST("make", "gmake", "ninja", "snakemake", "makeflow", "nextflow", "java", "cwltool")
#define QUEUES NAME_LIST("xargs", "parallel")

struct pool_task {
	int64_t parent;
	bool is_thread;
	int64_t thread;	       /* its busiest */
	double start_s, end_s; /* the end is that of its work */
	double active_s, busiest_s;
};

struct task_pool {
	const struct pool_task *first, *end, *last;
	double start_s, others_end_s, others_s;
	double width;
	double late_s; /* how long after the pool's start the long task began; NAN if unknown */
	bool may_depend;
};

typedef ARRAY(struct pool_task) task_list;
typedef ARRAY(struct task_pool) pool_list;

/* By pool, and then by start. Tasks that hardly ran are left out. */
task_list pool_tasks_list(const struct diagnosis *job);
/* The pools whose last task costs over `least_s`, the worst first. They point into `tasks`. */
pool_list pool_tails_find(const struct diagnosis *job, const task_list *tasks, double least_s);

#define each_task(task, pool)                                                                      \
	for (const struct pool_task *(task) = (pool)->first; (task) < (pool)->end; (task)++)

static inline double length_of(const struct pool_task *task)
{
	return task->end_s - task->start_s;
}

static inline double tail_start_s(const struct task_pool *pool)
{
	return fmax(pool->others_end_s, pool->last->start_s);
}

static inline double tail_s(const struct task_pool *pool)
{
	return pool->last->end_s - tail_start_s(pool);
}

/* The saving if the long task were divided among all the pool's cores. */
static inline double split_saving_s(const struct task_pool *pool)
{
	return pool->width > 1 ? tail_s(pool) * (1 - 1 / pool->width) : 0;
}

static inline bool is_driven_by(const struct diagnosis *job, const struct pool_task *task,
				const char *const programs[])
{
	return !task->is_thread && text_is_in(job->files->programs[task->parent], programs);
}
