/* Seconds of thread time, by what they were spent on. */
#pragma once

#include "model/legacy.h"

#define PART_BIT(part) (1U << (part))

struct budget {
	double seconds[PART_COUNT];
};

void budget_add(struct budget *sum, const struct budget *more, double factor);
double budget_total(const struct budget *budget);
/* 0 in an empty budget. */
double budget_share(const struct budget *budget, enum part part);
enum part budget_largest(const struct budget *budget);
/*
 * Sets "bound" and "budget" of an object. The `blurred` parts are null, and so is the bound; their
 * time is unknown.
 */
void budget_describe(const struct budget *budget, unsigned blurred, json_t *object);
