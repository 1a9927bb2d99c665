/* Finds whether a job that is still running, or that was killed, had stopped for good. */
#pragma once

#include "analysis/code/call_sites.h"
#include "analysis/code/code_profile.h"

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
	int32_t path; /* or 0 */
};

struct standstill {
	int64_t from_ns, to_ns;
	ARRAY(struct stuck_thread) threads; /* none unless the job hangs */
	struct call_sites sites;
};

struct standstill standstill_find(const struct code_profile *code,
				  const struct attribution *attribution,
				  const struct process_class *processes,
				  const struct fingerprint *fingerprint);
void standstill_free(struct standstill *standstill);
