/*
 * A signal sent to whorl alone must be passed on. One sent to the whole group or job must not, or
 * the command gets it twice. Only another member of the group can tell the two apart.
 */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "base/error.h"

/* What the witness does if whorl is killed, once the command has ended. `run` may be NULL. */
struct orphan_hook {
	void (*run)(void *context);
	void *context;
};

struct signal_monitor {
	pid_t pid;
	int link;
	int unanswered;
	struct {
		unsigned count;
		int64_t latest_ns;
	} unmatched[NSIG];
};

/* Every signal must be blocked already. */
bool signal_monitor_start(struct signal_monitor *monitor, struct orphan_hook hook,
			  struct error *error);
void signal_monitor_follow(const struct signal_monitor *monitor, pid_t command);
/* Whether it got the signal that whorl has just read. It may get it as late as `deadline_ns`. */
bool signal_monitor_received(struct signal_monitor *monitor, int number, int64_t deadline_ns);
/* Reads the reports that wait, so that they age. */
void signal_monitor_drain(struct signal_monitor *monitor);
void signal_monitor_stop(struct signal_monitor *monitor);
