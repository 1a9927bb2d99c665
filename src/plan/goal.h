/* What a placement should minimize, and within which limits. */
#pragma once

#include "model/target.h"

enum measure {
	MEASURE_TIME,
	MEASURE_ENERGY,
	MEASURE_COST,
	MEASURE_COUNT,
};

struct goal {
	double weights[MEASURE_COUNT];
	double deadline_s, cost_limit; /* NAN for none */
};

/* As in "cost", or "time=2,energy=1". */
bool goal_parse_weights(struct goal *goal, const char *text);
/* Which key the target lacks for this goal, as a reason. NULL if none. */
const char *goal_lacks(const struct goal *goal, const struct target *target);
/* `best` starts as NAN. A value of 0, as on a free machine, cannot serve as a divisor. */
void goal_keep_best(double best[MEASURE_COUNT], const double values[MEASURE_COUNT]);
/* The weighted mean of each value over the best one, so that 1 is best in every way. */
double goal_score(const struct goal *goal, const double values[MEASURE_COUNT],
		  const double best[MEASURE_COUNT]);
