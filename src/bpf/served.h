/* The counters of one server. They wrap around, so only their differences are meaningful. */
#pragma once

#include <linux/types.h>

#define MOST_SERVERS 1024
/*
 * Buckets of microseconds: one for each value up to 8, then eight per doubling, up to over an hour.
 */
#define RESPONSE_BUCKETS 240

struct served {
	__u32 buckets[RESPONSE_BUCKETS];
	__u32 begun, answered, abandoned;
	__u32 overlapped; /* answered, but perhaps with the reply to another request */
	__u64 waited_ns;  /* on a run queue or throttled, by all of its threads */
	/* These two are set by user space. */
	__u64 max_pause_ns; /* within one reply */
	__u32 generation;   /* changes when the slot goes to another server */
};

struct server_port {
	__u32 network;	  /* the inode of the namespace */
	__u32 port;	  /* in the host's byte order */
	__u32 address[4]; /* IPv4 as mapped into IPv6; 0 for any */
};

static inline __attribute__((always_inline)) __u32 response_bucket(__u64 nanoseconds)
{
	__u64 rest = nanoseconds / 1000;
	__u32 doublings = 0;

	for (__u32 shift = 16; shift; shift /= 2) {
		if (rest >> shift >= 8) {
			rest >>= shift;
			doublings += shift;
		}
	}
	return rest < 16 && doublings * 8 + rest < RESPONSE_BUCKETS ? doublings * 8 + rest
								    : RESPONSE_BUCKETS - 1;
}

static inline __u64 response_bucket_start_ns(__u32 bucket)
{
	return 1000 * (bucket < 8 ? bucket : (8ULL + bucket % 8) << (bucket / 8 - 1));
}
