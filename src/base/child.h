/* A command that runs as it would without whorl: same streams, terminal, signals and limits. */
#pragma once

#include <sys/resource.h>
#include <sys/time.h>

#include "base/signal_monitor.h"
#include "base/user.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

struct child {
	pid_t pid;
	bool ended;
	int64_t ended_ns;
	int suspension; /* the stop signal that has come, with no SIGCONT since; or 0 */
	int wait_status;
	int failure_status;  /* as env gives it when the command could not be run, else 0 */
	int signals;	     /* readable when child_handle_signals has something to do */
	struct rusage usage; /* of all descendants that have been waited for */
	struct rusage
		earlier; /* of those that ended before, as under a shell that ran whorl by exec */
	sigset_t original_mask;
	struct sigaction original_child_action;
	struct itimerval timers[ITIMER_PROF + 1];
	struct signal_monitor monitor;
};

/* Blocks all signals from here on. It forks, so call it before claiming the next child. */
bool child_prepare(struct child *child, struct orphan_hook hook, struct error *error);
/* Returns once the command runs. */
bool child_start(struct child *child, char *const command[], const struct user *user,
		 struct error *error);
/* Forwards signals that were meant for the command, and notices its end. Does not block. */
void child_handle_signals(struct child *child);
void child_wait(struct child *child);
/*
 * Stops the signal monitor. Signals stay blocked, so that none interrupts the writing of the
 * profile.
 */
void child_release(struct child *child);
