/*
 * Bounds each step's peak memory. The peaks of its processes do not add up: they share pages, and
 * peak at different times. So the step's peak lies between the largest of them and their sum. The
 * job's own memory over time, in which each page counts once, narrows that range.
 */
#pragma once

#include "analysis/facts/steps.h"

struct memory_range {
	double least, most;
};

/* One for each step. */
struct memory_range *step_memory_find(const struct profile *profile,
				      const struct command_steps *steps);
