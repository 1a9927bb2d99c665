/* What one run requested and what it needed. A figure that is not known is NAN. */
#pragma once

#include "base/text.h"
#include "plan/results.h"

/* A run that failed after using this share of a limit is assumed to have hit it. */
#define NEAR_MEMORY_LIMIT 0.9
#define NEAR_TIME_LIMIT 0.95
/* A peak up to this many times the request counts as within it, to allow for rounding. */
#define FITTED_FACTOR 1.02

/* With any of these gaps, the fingerprint covers only a launcher or a part of the job. */
#define OUTSIDE_GAPS                                                                               \
	NAME_LIST("ranks-outside", "job-submitted", "container-outside", "one-node",               \
		  "nodes-missing")

enum certainty {
	NEED_MEASURED,
	NEED_AT_LEAST,	/* the run was cut short, or its peak was only sampled */
	NEED_EXHAUSTED, /* the run ended because it hit the limit */
};

struct need {
	double seen, requested;
	enum certainty certainty;
};

struct demand {
	struct need of[RESOURCE_COUNT];
	double nodes, tasks, gpus; /* gpus is for each node, and 0 if none is known */
	double cpu_s;		   /* set only if the mean use of CPUs is all that is known */
	double coinciding_bytes;   /* the peak if all its processes had peaked together */
	double heap_limit_bytes;   /* the limit at which a default JVM or Node heap suffices */
	double larger_heap_bytes;  /* the limit for the heap that a finding asks for, or 0 */
	double overhead_bytes;	   /* the memory of the recorder and of a container runtime */
	bool is_peak_bounded;	   /* the memory seen is an upper bound */
	bool is_finished, is_partial, misses_tmpfs, lacks_script;
	bool may_count_cache;	/* the peak may include page cache, which grows to fill the limit */
	bool is_spread_evenly;	/* the peak assumes equal numbers of tasks on all nodes */
	bool may_start_ranks;	/* its only task is a batch script, which may have run mpirun */
	bool lacks_cpu_request; /* the CPUs that it was allowed stand in for the request */
	bool is_imported;
	bool is_oversubscribed, has_hung, was_growing; /* by its findings */
	bool lacks_task_count;			       /* the accounting record has no task count */
};

/* `requested` may be NULL. A figure in it that is not NAN replaces the fingerprint's own. */
struct demand demand_of(const struct fingerprint *fingerprint, const double *requested);
/* An upper bound on the run time with that many CPUs. */
double demand_wall_s(const struct demand *demand, double cpus);
