/* The wall time that threads lose at locks. */
#pragma once

#include "analysis/code/code_profile.h"
#include "analysis/code/tally.h"

enum contention_kind {
	CONTENTION_NONE,
	CONTENTION_MUTEX,
	CONTENTION_MONITOR,
	CONTENTION_PYTHON_LOCK,
	CONTENTION_SPIN,
	CONTENTION_CRITICAL,
	CONTENTION_KIND_COUNT,
};

#define LISTED_LOCK_CALLERS 2
/* The share of the run from which waiting for other threads is reported. */
#define LEAST_WAITING_LOSS 0.15

struct contention {
	enum contention_kind kind;
	double lost_s;
	double threads, waiting_share;
	/* Frames in the user's code, or 0: where the threads wait, and where they otherwise work.
	 */
	int32_t callers[LISTED_LOCK_CALLERS], work;
};

/* The kind of lock that costs the most. */
struct contention contention_find(const struct code_profile *code,
				  const struct attribution *attribution,
				  const struct job_budget *budget, double cores);
/* Fills in as many of the user's frames as have a notable share of the time, the busiest first. */
void contention_rank_frames(const struct code_paths *tree, struct tally *paths, int32_t *frames,
			    size_t count);
