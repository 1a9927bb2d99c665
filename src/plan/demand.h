/* What one run asked for and what it needed. What is not known is NAN. */
#pragma once

#include "base/text.h"
#include "plan/results.h"

/* A run that failed this near a limit is taken to have met it. */
#define NEAR_MEMORY_LIMIT 0.9
#define NEAR_TIME_LIMIT 0.95
/* A peak up to this many times the request was held to it, as far as rounding shows. */
#define FITTED_FACTOR 1.02

/* With any of these, the fingerprint is of a launcher. */
#define OUTSIDE_GAPS                                                                               \
	NAME_LIST("ranks-outside", "job-submitted", "container-outside", "one-node",               \
		  "nodes-missing")

enum certainty {
	NEED_MEASURED,
	NEED_AT_LEAST,	/* the run was cut short, or not watched closely */
	NEED_EXHAUSTED, /* the run ended for want of more */
};

struct need {
	double seen, requested;
	enum certainty certainty;
};

struct demand {
	struct need of[RESOURCE_COUNT];
	double nodes, tasks, gpus; /* the last for each node, and 0 if none is known */
	double cpu_s;		   /* NAN where the busiest phase is known, and not only the mean */
	double coinciding_bytes;   /* had the highs of its processes come at once */
	double heap_limit_bytes;   /* under which a default heap would be large enough */
	double overhead_bytes;	   /* what the recorder and a container runtime took beside it */
	bool is_peak_bounded;	   /* the memory that was seen is the most that it can have been */
	bool is_finished, is_partial, misses_tmpfs, lacks_script;
	bool may_count_cache;  /* in its peak, which then grows to whatever the job is given */
	bool is_spread_evenly; /* its tasks over its nodes, as its peak assumes */
	bool may_start_ranks;  /* its one task is a batch script, and nothing tells what that ran */
	bool is_imported;
	bool hides_tasks; /* the scheduler did not count them, so there may be any number */
};

/* `requested` may be NULL. A figure in it that is not NAN replaces the fingerprint's own. */
struct demand demand_of(const struct fingerprint *fingerprint, const double *requested);
/* The longest that the run could take on that many CPUs. */
double demand_wall_s(const struct demand *demand, double cpus);
