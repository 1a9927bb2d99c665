/* Performance counters of chosen threads and all that they start, in user space only. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* `type` and `config` as in perf_event_open(2). */
struct counter_event {
	uint32_t type;
	uint64_t config;
};

enum hardware_counter {
	COUNTER_CYCLES,
	COUNTER_INSTRUCTIONS,
	COUNTER_CACHE_REFERENCES,
	COUNTER_CACHE_MISSES,
	COUNTER_BRANCH_MISSES,
	HARDWARE_COUNTERS
};

extern const struct counter_event hardware_events[HARDWARE_COUNTERS];

/* Both are NAN for an event that the machine lacks or that never ran. */
struct counter_total {
	double count;	      /* scaled up to the whole time */
	double counted_share; /* below 1 when events were multiplexed */
	double followed_s;    /* the CPU time of the threads that had the counter */
};

struct counters;

/* Fails if none of `events` can be counted. */
struct counters *counters_open(const struct counter_event *events, size_t count,
			       struct error *error);
/*
 * Counts `thread` from now, or from its next exec, and what it starts later. Add no thread that an
 * added one started since, or it counts twice. If it has exited, error->number is ESRCH and no harm
 * is done; any other failure makes the events that it hit unknown. Holds a descriptor for each
 * event.
 */
bool counters_add(struct counters *counters, pid_t thread, bool from_exec, struct error *error);
/* `event` indexes the table. Threads that are still running are included. */
struct counter_total counters_read(const struct counters *counters, size_t event);
void counters_close(struct counters *counters);

/* Extrapolates a count taken during `running_ns` of `enabled_ns`. */
struct counter_total counter_scale(double count, double enabled_ns, double running_ns);
