/* Projects a run from one machine onto another: the factor by which each component changes. */
#pragma once

#include "plan/critical_path.h"

/* How the job would be run differently on the target. */
struct predict_options {
	bool fills;		  /* scale the ranks with the number of cores (--fill) */
	const char *storage_path; /* NULL for the same path, or else the target's first storage */
};

/* Shallow copies, whose figures the model may adjust. Texts and lists stay the target's. */
struct projection_end {
	struct target machine;
	struct target_storage storage; /* where the job's files are */
};

struct projection {
	const struct critical_path *path;
	struct projection_end from, to;
	double growth;		   /* the factor on the number of ranks */
	double ignored_difference; /* the share of the scalar speed that was taken for noise */
	double factors[TIME_COMPONENTS]; /* on the time; NAN if a figure is missing */
};

/* The storage that --storage names. "/" contains every path, so it must be named exactly. */
const struct target_storage *storage_named(const struct target *target, const char *path);
/* The part of the source that the run's allocation could use. The result is a shallow copy. */
struct target allocated_part(const struct critical_path *path, const struct target *source);
/* `to` must have its cores. The factors of devices are left to devices_set_factors. */
void projection_init(struct projection *projection, const struct critical_path *path,
		     const struct target *from, const struct target *to,
		     const struct predict_options *options);
/* Whether the two have the same figures. Without a scalar speed, that proves nothing. */
bool have_equal_supplies(const struct target *source, const struct target *target);
/* How many times longer the segment takes because its threads share cores. It is at least 1. */
double oversubscription(const struct path_segment *segment, double growth,
			const struct target *target);
/*
 * Sets `memory` to the factor of the memory component. Returns the factor by which compute time
 * grows if the working set no longer fits in the cache.
 */
double projection_memory_factors(const struct projection *projection,
				 const struct path_segment *segment, double threads_per_core,
				 double *memory);
