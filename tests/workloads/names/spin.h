/* Shared by the programs whose functions whorl must name. Each function spins for 40 ms of CPU. */
#pragma once

#include <time.h>

static volatile double spun;

static inline double thread_cpu_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec + now.tv_nsec * 1e-9;
}

#define SPIN()                                                                                     \
	for (double end_s = thread_cpu_s() + 0.04; thread_cpu_s() < end_s;)                        \
		for (int i = 0; i < 100000; i++)                                                   \
	(spun = spun + 1)
