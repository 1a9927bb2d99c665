/* The source without privilege: polls /proc, and makes the same kind of records as the probes. */
#pragma once

#include "base/map.h"
#include "capture/memory/unseen_faults.h"
#include "capture/probes/probes.h"
#include "model/profile_writer.h"

struct proc_source {
	struct record_sink sink;
	int64_t start_ns; /* what threads used before this is not reported */
	struct map threads;
	uint64_t poll, last_key;
	struct unseen_faults faults;
	bool ignores_children; /* some process does, so the kernel drops their accounts */
};

void proc_source_init(struct proc_source *source, struct record_sink sink);
/*
 * Reports on these processes, parents first, and on those from earlier polls that are still alive.
 */
void proc_source_poll(struct proc_source *source, const pid_list *pids);
/* Stores bounds on what the polls have missed. */
void proc_source_save(const struct proc_source *source, struct profile_writer *writer);
void proc_source_free(struct proc_source *source);
/* Whether this kernel tells how long threads wait for a CPU. */
bool proc_source_sees_queueing(void);
