#pragma once

#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#include "base/clock_rate.h"

#define MICROSECOND_NS 1000LL
#define MILLISECOND_NS 1000000LL
#define SECOND_NS 1000000000LL

static inline int64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND_NS + now.tv_nsec;
}

/* The probes' clock: the host's monotonic one, whatever time namespace whorl is in. */
int64_t clock_now_ns(void);

static inline double seconds(double nanoseconds)
{
	return nanoseconds / SECOND_NS;
}

static inline double clock_now_s(void)
{
	return seconds(clock_now_ns());
}

static inline struct timeval clock_timeval(double duration_s)
{
	int64_t microseconds = duration_s * 1e6;

	return (struct timeval){microseconds / 1000000, microseconds % 1000000};
}
