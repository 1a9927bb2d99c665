/* How a job behaves, as a point. No name, run length or total goes into it. */
#pragma once

#include "model/legacy.h"

#define AXIS_COUNT 23
/* Runs of one workload are nearer than the first. Beyond the second, two have little in common. */
#define ALIKE_DISTANCE 0.25
#define RELATED_DISTANCE 0.6

/* Each value is from 0 to 1, or NAN. */
struct signature {
	float values[AXIS_COUNT];
};

struct signature signature_of(const json_t *fingerprint);
/* NAN if they have no axis in common. */
double signature_distance(const struct signature *a, const struct signature *b);
const char *signature_likeness(double distance);
/* An object with a value for each axis. */
json_t *signature_describe(const struct signature *signature);

/* All zeroes is empty. */
struct signature_sum {
	double totals[AXIS_COUNT], counts[AXIS_COUNT];
};

void signature_add(struct signature_sum *sum, const struct signature *signature);
struct signature signature_mean(const struct signature_sum *sum);
/* What stands out, as in "computing, vector arithmetic, several cores". */
char *signature_traits(const struct signature *signature);
