/* Measures the steady-state rate of a device, with no pause in which it could catch up. */
#pragma once

#include "survey/readings.h"

/* Does `scale` units at once, and returns the work done, or NAN with errno set. */
typedef double timed_operation(void *context, size_t scale);

/*
 * The first slice of the time is a warm-up and is not counted. It uses up any burst credit, and
 * doubles the scale, up to `most_scale`, for as long as the passes are short.
 */
bool steady_state_measure(struct readings *readings, timed_operation *pass, void *context,
			  size_t most_scale, double until_s);
