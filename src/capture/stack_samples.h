/* Stores the time spent in each call path, and thins it to keep a profile's size bounded. */
#pragma once

#include "capture/stacks/stacks.h"

struct stack_samples {
	struct profile_writer *writer;
	struct stacks *stacks;
	int64_t last_id;
	int64_t held_nodes; /* those that the last pruning left */
	uint64_t draws;
	/* For running, then for waiting, so that many idle threads cannot crowd out the work. */
	struct sample_reservoir {
		int64_t count, threshold_ns;
	} reservoirs[2];
	ARRAY(struct profile_stack_sample) unsaved;
};

/* Adds a sample that will not change. One below the threshold is kept only by chance. */
void stack_samples_add(struct stack_samples *samples, const struct profile_stack_sample *row);
/* Stores or rewrites a sample that may still change. Its id is 0 at first. */
void stack_samples_put(struct stack_samples *samples, int64_t *id,
		       const struct profile_stack_sample *row);
void stack_samples_save(struct stack_samples *samples);

/* Whether it is time to thin, and then to prune. */
bool stack_samples_need_trimming(const struct stack_samples *samples);
void stack_samples_thin(struct stack_samples *samples);
/* Deletes the call paths that are no longer used. Every node that is held must be stored first. */
void stack_samples_prune(struct stack_samples *samples);
void stack_samples_free(struct stack_samples *samples);
