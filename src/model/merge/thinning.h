/* Chooses which of an input's stack samples a merged profile keeps. */
#pragma once

#include "model/profile.h"

typedef ARRAY(struct profile_stack_sample) stack_sample_list;

/*
 * Returns at most `limit` samples, whose times are raised so that every sum keeps its expected
 * value. Where the limit allows it, the sum for each key of `times` is kept exactly. The same
 * `random` number gives the same choice.
 */
stack_sample_list thinning_choose(const struct profile *profile, size_t limit, uint64_t random);
