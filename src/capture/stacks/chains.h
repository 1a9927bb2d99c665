/*
 * Reduces a stack to the chain of libraries that it is in. That is how time in memcpy or in the
 * kernel is known to be MPI's. Chains are few, so the timeline can be divided by them.
 */
#pragma once

#include "capture/stacks/frames.h"

#define STACK_SKIPPED (-1)

struct chains {
	struct profile_writer *writer;
	struct map known;
	ARRAY(bool) has_fixed_code; /* by id, from 1 */
};

void chains_init(struct chains *chains, struct profile_writer *writer);
void chains_free(struct chains *chains);
/* Returns its id in the profile: 0 without frames, and STACK_SKIPPED if there are too many. */
int32_t chains_identify(struct chains *chains, const struct stack_frames *frames);
/* Whether no further frame could change how the time is classified. */
bool chains_are_decided_by(const struct stack_frames *frames);
/* Whether the innermost frame is known, and would run the same instructions on any processor. */
bool chains_is_in_fixed_code(const struct chains *chains, int32_t id);
