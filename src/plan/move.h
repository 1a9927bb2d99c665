/* A run's move from one machine to another: by what factor each leg of its path changes. */
#pragma once

#include "plan/path.h"

/* What would be done differently at the target. */
struct change {
	bool fills; /* the job gets more or fewer ranks, to use as much of the node as it did */
	const char *storage_path; /* NULL for where it was, or else the target's first storage */
};

struct side {
	struct target machine;
	struct storage storage; /* that the job's files are on */
};

struct move {
	const struct path *path;
	struct side from, to;
	double growth;		   /* of the job's width */
	double ignored_difference; /* between the cores' speeds, as a share */
	double factors[LEG_COUNT]; /* of the time; NAN where a figure is missing */
};

/* The storage that a person means by that path. "/" holds every path, so it must be named. */
const struct storage *move_named_storage(const struct target *target, const char *path);
/* What is left of a machine for a run that was held to part of it. Shares the target's memory. */
struct target move_allowed(const struct path *path, const struct target *source);
/* `to` has its cores. */
void move_init(struct move *move, const struct path *path, const struct target *from,
	       const struct target *to, const struct change *change);
/* Whether the two have the same figures, and enough of them to tell. */
bool move_is_to_copy(const struct target *source, const struct target *target);
/* How many times longer the stretch's threads take for want of cores; 1 or more. */
double move_crowding(const struct stretch *stretch, double growth, const struct target *target);
/*
 * Sets the factor of the memory leg, at that crowding. Returns that of computing on data which no
 * longer fits.
 */
double move_data(const struct move *move, const struct stretch *stretch, double crowding,
		 double *memory);
