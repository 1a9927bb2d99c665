/* Whether a job uses all of the memory that it maps, as far as its address samples tell. */
#pragma once

#include "analysis/findings/losses.h"

enum density {
	DENSITY_UNKNOWN,
	DENSITY_SPARSE, /* a mapping is larger than what was touched of it */
	DENSITY_DENSE,	/* the faults come from writing page after page */
};

/* `fault_s` has the time in page faults for each location, and `is_judged` a flag by process. */
enum density density_of(const struct diagnosis *job, const double *fault_s, const bool *is_judged);
