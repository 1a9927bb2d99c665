/* A run's projection from one machine to another: by what factor each component of its path
 * changes. */
#pragma once

#include "plan/critical_path.h"

/* What would be done differently at the target. */
struct predict_options {
	bool fills; /* the job gets more or fewer ranks, to use as much of the node as it did */
	const char *storage_path; /* NULL for where it was, or else the target's first storage */
};

/* Shallow copies, whose figures the model may adjust. Texts and lists stay the target's. */
struct projection_end {
	struct target machine;
	struct target_storage storage;	     /* where the job's files are */
	const struct target_storage *listed; /* the original of `storage`, or NULL */
};

struct projection {
	const struct critical_path *path;
	struct projection_end from, to;
	double growth;			 /* of the job's width */
	double ignored_difference;	 /* between the cores' speeds, as a share */
	double factors[TIME_COMPONENTS]; /* of the time; NAN where a figure is missing */
};

/* The storage that a person means by that path. "/" holds every path, so it must be named. */
const struct target_storage *storage_named(const struct target *target, const char *path);
/* What is left of a machine for a run that was held to part of it. Shares the target's memory. */
struct target allocated_part(const struct critical_path *path, const struct target *source);
/* `to` must have its cores. The factors of devices are left to devices_set_factors. */
void projection_init(struct projection *projection, const struct critical_path *path,
		     const struct target *from, const struct target *to,
		     const struct predict_options *options);
/* Of one figure of that end's storage. NAN unless it was surveyed. */
double projection_storage_spread(const struct projection_end *end, enum storage_supply supply);
/* Whether the two have the same figures, and enough of them to tell. */
bool have_equal_supplies(const struct target *source, const struct target *target);
/* How many times longer the segment's threads take for want of cores; 1 or more. */
double oversubscription(const struct path_segment *segment, double growth,
			const struct target *target);
/*
 * Sets the factor of the memory component, at that threads_per_core. Returns that of computing on
 * data which no longer fits.
 */
double projection_memory_factors(const struct projection *projection,
				 const struct path_segment *segment, double threads_per_core,
				 double *memory);
