/* CPU time that one cause wastes, by call path and by bin. */
#pragma once

#include "analysis/findings/diagnosis.h"

struct losses {
	const struct diagnosis *job;
	double *by_path;
	double by_bin[PROFILE_MAX_BINS];
	double total_s;
};

#define LOSSES(name, job) CLEANUP(losses_free) struct losses name = losses_new(job)

struct losses losses_new(const struct diagnosis *job);
void losses_free(struct losses *losses);

void losses_add_sample(struct losses *losses, const struct profile_stack_sample *sample);
/*
 * Adds the share of each line's computing that its marked address samples have of all its address
 * samples. `is_marked` has a flag for each of the job's addresses.
 */
void losses_add_addresses(struct losses *losses, const bool *is_marked);

/* Threads that lose time side by side lose it only once from the run. */
double losses_wall_s(const struct losses *losses);
/* The costliest path of the place in the user's code that loses most. 0 if none is known. */
int32_t losses_worst_path(const struct losses *losses);

/* The function that an address sample is in. */
static inline const struct code_function *address_function(const struct diagnosis *job,
							   const struct own_address *address)
{
	const struct code_paths *tree = &job->code->tree;

	return &tree->functions.items[tree->function_of_location[address->row->location]];
}
