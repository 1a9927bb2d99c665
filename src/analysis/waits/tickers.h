/*
 * A ticker is a thread that wakes on a timer and does next to nothing. A heartbeat and a poller
 * that will release the other threads look the same, so only the others' waits can show a hang.
 */
#pragma once

#include "analysis/time/attribution.h"
#include "analysis/waits/stuck_threads.h"
#include "analysis/waits/wait_marks.h"

enum hang_evidence {
	EVIDENCE_NONE,
	EVIDENCE_HABIT, /* each thread waits where only threads that are now stuck or gone woke it
			 */
	EVIDENCE_LIKELY,
	EVIDENCE_CYCLE, /* of mutexes and joins, whose holders are known */
};

struct awake_thread {
	int64_t thread;
	bool is_watcher; /* a parent of stuck processes, which need not be a ticker */
	bool has_used_mpi;
};

typedef ARRAY(struct awake_thread) awake_thread_list;

/* That the `awake` threads will not end the standstill. It does not check their CPU time. */
enum hang_evidence evidence_despite(const awake_thread_list *awake,
				    const struct standstill *standstill,
				    const struct attribution *attribution,
				    struct wait_marks *marks);
