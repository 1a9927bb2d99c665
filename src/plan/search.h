/* Which option to try next, and which has won. Both depend only on the trials so far. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "plan/surrogate.h"

#define NO_OPTION SIZE_MAX

enum trial_outcome {
	TRIAL_DONE,
	TRIAL_STOPPED, /* stopped early; its value is what it had reached */
	TRIAL_FAILED,
};

struct search_trial {
	size_t option;
	enum trial_outcome outcome;
	double value, wall_s; /* less is better */
};

struct option_search {
	struct option_grid grid;
	/* The unchanged job: an option, the grid's count if it lies outside, or NO_OPTION. */
	size_t baseline;
	size_t proposed;  /* where to start; may be NO_OPTION */
	double longest_s; /* the longest acceptable time; NAN for any */
	uint64_t seed;
	ARRAY(struct search_trial) trials;
};

struct option_summary {
	size_t option;
	unsigned runs;	      /* that finished */
	double value, wall_s; /* geometric means; NAN without such a run */
	bool is_feasible;     /* no run failed or was stopped, and it is fast enough */
};

/* Returns NO_OPTION if more trials would add no information. */
size_t search_next(const struct option_search *search, size_t trials_left);
/* The value at which a trial of that option should be stopped. NAN if it must run to the end. */
double search_cutoff(const struct option_search *search, size_t option);
struct option_summary search_summary(const struct option_search *search, size_t option);
/* Its option is NO_OPTION if none is feasible. */
struct option_summary search_best(const struct option_search *search);
/* Whether it beats the baseline by more than the noise, or the baseline is not feasible. */
bool search_beats_baseline(const struct option_search *search, struct option_summary best);
