/* The clock and the log of a controller. They are passed in so that a test can replace them. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"

struct control_context {
	int64_t (*read_clock_ns)(clockid_t clock);
	int log; /* the descriptor to which decisions are written */
	bool logs_json, is_dry_run;
	_Atomic uint64_t dropped_log_lines;
};

/* The monotonic time, for intervals and timeouts. */
static inline double control_now_s(const struct control_context *context)
{
	return seconds(context->read_clock_ns(CLOCK_MONOTONIC));
}

/* The wall-clock time, for what must stay valid across a reboot. */
static inline double control_unix_s(const struct control_context *context)
{
	return seconds(context->read_clock_ns(CLOCK_REALTIME));
}
