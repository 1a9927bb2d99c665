/* Combines amounts that overlap in time. */
#pragma once

#include "base/array.h"
#include "base/usage.h"

struct timed_amount {
	struct span time; /* in nanoseconds */
	double amount;
};

typedef ARRAY(struct timed_amount) timed_amount_list;

/* The greatest sum of amounts at any moment. */
double timed_amounts_peak(const timed_amount_list *items);
/*
 * Each amount is the seconds that one thread lost, evenly over its time. At each moment the job
 * loses as much as its worst thread. Reorders the list.
 */
double timed_amounts_wall_s(timed_amount_list *items);
