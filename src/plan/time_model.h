/* The time model: each component of a run's time is scaled by the ratio of two supplies. */
#pragma once

#include "plan/projection.h"

/* The standard deviation of log(time) between identical runs. */
#define RUN_SPREAD 0.05
/* A 90% interval reaches this many standard deviations to each side. */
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

/* The keys in a target file. */
extern const char *const figure_keys[FIGURE_COUNT];

/* A run and the machine that it was on. Both must outlive it. */
struct baseline {
	const struct critical_path *path;
	const struct target *source;
	struct target allowed; /* the part of the source that the run could use */
	/* The model's times on the source, and the factor that makes them sum to the run's. */
	double seconds[PART_COUNT], scale;
	/* The factors by which the run beat the source's own figures. */
	double storage_excess, network_excess;
};

struct time_estimate {
	double wall_s;
	double spread; /* one standard deviation, as a share of the time */
	double seconds[PART_COUNT];
	unsigned missing; /* a bit for each figure that matters and that either target lacks */
	const char *storage_path; /* where the files are assumed to be; NULL if I/O is minor */
	size_t observations;	  /* the jobs that calibrated it */
	double growth, ignored_difference; /* as in its projection */
	bool moves_into_memory;		   /* the files would be on tmpfs, and were not */
	bool is_crowded;		   /* spinning threads would outnumber the CPUs */
};

void baseline_init(struct baseline *baseline, const struct critical_path *path,
		   const struct target *source);
struct time_estimate estimate_time(const struct baseline *baseline, const struct target *target,
				   const struct predict_options *options);
/* The ends of the 90% interval. */
double time_estimate_low_s(const struct time_estimate *estimate);
double time_estimate_high_s(const struct time_estimate *estimate);
