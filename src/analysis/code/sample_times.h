/* Turns stack samples into the budget's seconds. */
#pragma once

#include "analysis/code/code_profile.h"

/*
 * Fills in `code->times`. Their `path` is still the profile's node, and all computing is still
 * PART_COMPUTE. `is_interpreted` marks all that could be: computing, and queueing for it.
 * `counted_s` has the seconds to divide, for each row of the profile's `times`.
 */
void sample_times_add(struct code_profile *code, const struct attribution *attribution,
		      const double *counted_s);
