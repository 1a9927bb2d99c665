/* The threads of a job that has stopped, and where each waits. */
#pragma once

#include "analysis/code/call_sites.h"
#include "model/profile.h"

enum stuck_at {
	STUCK_AT_LOCK,
	STUCK_AT_MONITOR, /* of a JVM, whose own frames say nothing */
	STUCK_AT_CHANNEL, /* a pipe or a connection */
	STUCK_IN_MPI,
	STUCK_FOR_CHILD,
	STUCK_IN_POOL, /* a library's idle thread */
};

struct stuck_thread {
	int64_t thread;
	enum stuck_at at;
	int32_t path;			      /* or 0 */
	const struct profile_long_wait *wait; /* its latest, or NULL */
	uint32_t fifo;			      /* the name of the pipe that it is opening, or 0 */
};

struct standstill {
	int64_t from_ns, to_ns;
	ARRAY(struct stuck_thread) threads; /* none unless the job hangs */
	int awake;	  /* threads beside them that could act, but are taken not to help */
	bool is_inferred; /* nothing proves that those will not */
	struct call_sites sites;
};
