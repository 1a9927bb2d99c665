/* A team of threads that run the same kernel at the same time, each pinned to its own core. */
#pragma once

#include <stddef.h>

/* Does a short piece of work as that member of the team, and returns its amount. */
typedef double team_kernel(void *context, size_t member);

struct thread_team {
	const int *cpus;
	size_t count;
	/* Summed over all members and runs. The difference is time lost to other work. */
	double cpu_s, wall_s;
};

/*
 * Repeats the kernel for that long, and at least once. Returns the sum of the members' rates, or
 * NAN if a thread could not start. Rates are per second of CPU time, because the target states a
 * CPU quota separately.
 */
double team_rate(struct thread_team *team, double length_s, team_kernel *pass, void *context);

/* Untouched memory, on huge pages where possible. NULL if it cannot be mapped. */
void *huge_pages_map(size_t bytes);
void huge_pages_unmap(void *data, size_t bytes);
