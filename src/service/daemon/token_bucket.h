/*
 * A token bucket that limits the use of the daemon's CPU time, and allows bursts. A zeroed one is
 * full.
 */
#pragma once

#include <sys/param.h>

#include "base/clock.h"

#define TOKEN_BUCKET_BURST_NS (50 * MILLISECOND_NS)
#define TOKEN_BUCKET_FRACTION 5

struct token_bucket {
	int64_t full_at_ns;
};

static inline int64_t token_bucket_clock_ns(void)
{
	return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static inline void token_bucket_spend(struct token_bucket *bucket, int64_t cost_ns)
{
	int64_t now_ns = clock_now_ns();

	bucket->full_at_ns = MAX(bucket->full_at_ns, now_ns) + cost_ns * TOKEN_BUCKET_FRACTION;
}

/* The time from which the bucket has tokens again. */
static inline int64_t token_bucket_ready_ns(const struct token_bucket *bucket)
{
	return bucket->full_at_ns - TOKEN_BUCKET_BURST_NS * TOKEN_BUCKET_FRACTION;
}
