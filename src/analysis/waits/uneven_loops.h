/* Finds the OpenMP region whose threads get the most unequal work. */
#pragma once

#include "analysis/code/code_profile.h"

struct uneven_loop {
	int32_t frame; /* the region's busiest line */
	/* Of the work that its threads share. A part that one thread does alone is serial instead.
	 */
	double busiest_s, mean_s;
	double lost_s;
};

struct uneven_loop uneven_loop_find(const struct code_profile *code);
