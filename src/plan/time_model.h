/* How long a run would take on another machine: each component of its path, by the ratio of
 * supplies. */
#pragma once

#include "plan/projection.h"

/* Of the logarithm of a time, between runs that differ in nothing. */
#define RUN_SPREAD 0.05
/* Nine times in ten fall within so many. */
#define INTERVAL_DEVIATIONS 1.645

enum figure {
	FIGURE_CORES,
	FIGURE_SCALAR,
	FIGURE_VECTOR,
	FIGURE_MEMORY,
	FIGURE_STORAGE,
	FIGURE_NETWORK,
	FIGURE_GPU,
	FIGURE_OF_STORAGE, /* and one for each further storage_supply */
	FIGURE_COUNT = FIGURE_OF_STORAGE + STORAGE_SUPPLIES,
};

/* As a target file has them. */
extern const char *const figure_keys[FIGURE_COUNT];

/* A run and the machine that it was on. Both must outlive it. */
struct baseline {
	const struct critical_path *path;
	const struct target *source;
	struct target allowed;		       /* the source, as far as the run could use it */
	double seconds[PART_COUNT], scale;     /* by the model there, and what makes those add up */
	double storage_excess, network_excess; /* how far the run outdid the source's figures */
};

struct time_estimate {
	double wall_s;
	double spread; /* one standard deviation, as a share of the time */
	double seconds[PART_COUNT];
	unsigned missing; /* bits of the figures that matter, and that either machine lacks */
	const char *storage_path; /* of the target's storage that was assumed, if any matters */
	double growth, ignored_difference; /* as in its projection */
	bool moves_into_memory;		   /* the files would be on tmpfs, and were not */
	bool is_crowded;		   /* threads that spin have too few cores */
};

void baseline_init(struct baseline *baseline, const struct critical_path *path,
		   const struct target *source);
struct time_estimate estimate_time(const struct baseline *baseline, const struct target *target,
				   const struct predict_options *options);
/* Nine of ten runs should fall between these. */
double time_estimate_low_s(const struct time_estimate *estimate);
double time_estimate_high_s(const struct time_estimate *estimate);
