/* The application's functions that have the most of one kind of time. */
#pragma once

#include "analysis/findings/finding.h"

/* How many times a row's seconds count. It may be 0, or negative. */
typedef double time_weight(const struct code_time *time, const void *context);

/* Adds those that have a name to `functions`. */
void culprits_add(struct fingerprint_finding *finding, const struct code_profile *code,
		  time_weight *weigh, const void *context);
