/* A time budget: seconds of thread time, by what they were spent on. */
#pragma once

#include "model/fingerprint.h"

#define PART_BIT(part) (1U << (part))

/* A period is serial up to the first number of working cores, and parallel from the second. */
#define SERIAL_CORES 1.25
#define PARALLEL_CORES 1.6

struct budget {
	double seconds[PART_COUNT];
};

void budget_add(struct budget *sum, const struct budget *more, double factor);
double budget_total(const struct budget *budget);
/* 0 in an empty budget. */
double budget_share(const struct budget *budget, enum part part);
enum part budget_largest(const struct budget *budget);
/*
 * Fills in the fingerprint's `budget` and returns its `bound`. `ambiguous` has a bit for each part
 * that cannot be told from another. Such parts and the bound are null, and their time is unknown.
 */
enum part budget_to_shares(const struct budget *budget, unsigned ambiguous,
			   double shares[PART_COUNT]);
