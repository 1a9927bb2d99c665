/* The figures that a comparison looks at. */
#pragma once

#include "base/array.h"
#include "compare/condition.h"
#include "model/legacy.h"

struct compared_measure {
	char *key;
	const char *label;
	enum unit unit;
	enum part part; /* for the seconds of a part of the budget; else PART_COUNT */
	double trifle;	/* a change is weighed against at least this; against the run time if 0 */
	int sense;	/* 1 where more is worse, -1 where it is better, or 0 */
};

typedef ARRAY(struct compared_measure) measure_list;

/* The first is the run time. */
void measures_init(measure_list *measures);
/* Adds the key if it is another of a fingerprint's figures. Returns its place, or -1. */
int measures_obtain(measure_list *measures, const char *key, struct error *error);
double measure_value(const struct compared_measure *measure, const json_t *fingerprint);
void measures_free(measure_list *measures);
