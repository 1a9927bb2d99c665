/* Whether two sets of requests touched the same bytes, as far as their counts tell. */
#pragma once

#include "base/usage.h"

enum overlap {
	OVERLAP_NONE,
	OVERLAP_POSSIBLE,
	OVERLAP_CERTAIN
};

/* Blocks of `size` bytes, one every `step`, across the whole range. Both are 0 if unknown. */
struct access_pattern {
	struct span range;
	__u64 size, step;
};

struct access_pattern access_pattern_of(const struct usage *usage, int direction);
enum overlap access_patterns_overlap(struct access_pattern a, struct access_pattern b);
