/* What the tasks of each category take: from a fingerprint, and from watching the queue. */
#pragma once

#include "control/scale/census.h"

struct categories {
	json_t *known;	  /* by name */
	json_t *task_ids; /* that ran at the last count */
	double counted_s; /* 0 after a gap */
};

/* Fills in the census's durations and use. */
void categories_learn(struct categories *categories, const char *profiles, struct census *census);
void categories_free(struct categories *categories);
