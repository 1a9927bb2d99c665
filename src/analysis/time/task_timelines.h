/* A timeline for each MPI rank, or else for each thread or program. The HTML report draws them. */
#pragma once

#include "analysis/time/job_budget.h"

enum timeline_kind {
	TIMELINE_BY_RANK,
	TIMELINE_BY_THREAD,
	TIMELINE_BY_PROGRAM,
};

struct task_timeline {
	int rank;      /* in a very large job, the first of the ranks that it sums */
	char *program; /* NULL for a rank, and for the row that sums all further programs */
	int64_t tid;
	/*
	 * Two letters for each bin: its largest part, counted from '0', and its share of work in
	 * twentieths, counted from 'a'. An empty bin has two dots.
	 */
	char cells[2 * PROFILE_MAX_BINS + 1];
};

struct task_timelines {
	enum timeline_kind kind;
	bool is_ambiguous; /* some parts of the budget cannot be told apart */
	ARRAY(struct task_timeline) rows;
};

struct task_timelines task_timelines_build(const struct attribution *attribution,
					   const struct process_class *processes,
					   const char *const *programs,
					   const struct memory_bound *memory,
					   const struct job_budget *budget);
void task_timelines_free(struct task_timelines *timelines);
