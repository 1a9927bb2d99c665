/* Finds the highest total at any one moment, of amounts that are each held for an interval. */
#pragma once

#include "base/array.h"

struct peak_change {
	double time, amount;
};

struct peak {
	ARRAY(struct peak_change) changes;
};

/* An interval that ends at some time does not overlap one that starts at that time. */
void peak_add(struct peak *peak, double from, double until, double amount);
double peak_find(struct peak *peak);
void peak_free(struct peak *peak);
