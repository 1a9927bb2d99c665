/*
 * The signal monitor is a helper process in the job's process group. whorl must forward a signal
 * that was sent to it alone, but not one that was sent to the whole group or job, or the command
 * would get it twice. Only a second member of the group can tell the two apart.
 */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "base/error.h"

/* What the monitor does if whorl is killed, once the command has ended. `run` may be NULL. */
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
/*
 * Whether the monitor also received the signal that whorl has just read. Waits until `deadline_ns`.
 */
bool signal_monitor_received(struct signal_monitor *monitor, int number, int64_t deadline_ns);
/* Reads the pending reports, so that old ones can expire. */
void signal_monitor_drain(struct signal_monitor *monitor);
void signal_monitor_stop(struct signal_monitor *monitor);
