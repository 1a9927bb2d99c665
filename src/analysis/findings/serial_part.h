/*
 * Finds work that a main thread or rank 0 does alone while its team waits, however brief each
 * spell of it is. It goes by the code that only the leader runs, not by the timeline.
 */
#pragma once

#include "analysis/findings/diagnosis.h"

/* Less serial time than this before the first parallel work is a program's start-up. */
#define LONGEST_SETUP_S 0.7

struct serial_part {
	double serial_s;
	double in_region_s;	/* the part of it that is inside OpenMP regions */
	double parallel_work_s; /* summed over the threads */
	double width;		/* the cores that work in the parallel part; 0 if there is none */
	int64_t process;	/* that does the most of it, or 0 */
	bool has_openmp, has_ranks;
};

/* `traits` is from path_traits_find. `by_path` gets the serial time. */
struct serial_part serial_part_find(const struct diagnosis *job, const uint8_t *traits,
				    double *by_path);
