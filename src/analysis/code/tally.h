/* Seconds by id, from which the largest are taken one at a time. */
#pragma once

#include <stdlib.h>

#include "base/alloc.h"

#define NOTHING_LEFT (-1)

struct tally {
	double *seconds;
	size_t count;
};

struct tally_entry {
	int id; /* or NOTHING_LEFT */
	double seconds;
};

#define TALLY(name, size)                                                                          \
	CLEANUP(tally_free) struct tally name = {alloc_zeroed(size, sizeof(double)), size}

static inline struct tally_entry tally_take_largest(struct tally *tally)
{
	struct tally_entry largest = {NOTHING_LEFT, 0};

	for (size_t id = 0; id < tally->count; id++)
		if (tally->seconds[id] > largest.seconds)
			largest = (struct tally_entry){id, tally->seconds[id]};
	if (largest.id != NOTHING_LEFT)
		tally->seconds[largest.id] = 0;
	return largest;
}

static inline void tally_free(struct tally *tally)
{
	free(tally->seconds);
}
