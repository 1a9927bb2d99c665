/* The figures that a comparison looks at. */
#pragma once

#include "compare/condition.h"
#include "model/fingerprint.h"

struct compared_measure {
	char *key;
	const char *label;
	enum unit unit;
	size_t offset;	/* in struct fingerprint, unless it is a part */
	enum part part; /* for the seconds spent in a part of the time budget; else PART_COUNT */
	/* A change is ranked relative to at least this amount. 0 stands for the run time. */
	double floor;
	int worse_direction; /* 1 if more is worse, -1 if less is worse, 0 if neither is */
};

typedef ARRAY(struct compared_measure) measure_list;

/* The index of the run time in a measure_list. */
#define MEASURE_WALL_TIME 0

void measures_init(measure_list *measures);
/* Returns the key's index, or -1. Any numeric key of a fingerprint is added if it is missing. */
int measures_obtain(measure_list *measures, const char *key, struct error *error);
double measure_value(const struct compared_measure *measure, const struct fingerprint *fingerprint);
void measures_free(measure_list *measures);
