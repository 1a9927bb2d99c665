/* A job's behaviour as a feature vector. It does not depend on names or on the run's length. */
#pragma once

#include "model/fingerprint.h"

#define AXIS_COUNT 23
/* Runs of one workload are usually closer than this. */
#define ALIKE_DISTANCE 0.25
/* Runs that are further apart than this have little in common. */
#define RELATED_DISTANCE 0.6

/* Each value is from 0 to 1, or NAN. */
struct signature {
	float values[AXIS_COUNT];
};

struct signature signature_of(const struct fingerprint *fingerprint);
/* The weighted Euclidean distance. NAN if no axis has a value in both. */
double signature_distance(const struct signature *a, const struct signature *b);
/* "alike", "related" or "different". NULL for NAN. */
const char *signature_likeness(double distance);
/* An object with a value for each axis. */
json_t *signature_describe(const struct signature *signature);

/* Accumulates signatures for their mean. All zeroes is empty. */
struct signature_sum {
	double totals[AXIS_COUNT], counts[AXIS_COUNT];
};

void signature_add(struct signature_sum *sum, const struct signature *signature);
struct signature signature_mean(const struct signature_sum *sum);
/* Names the largest axes, as in "computing, vector arithmetic, several cores". */
char *signature_traits(const struct signature *signature);
