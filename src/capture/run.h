/* Records a command from its first instruction to its end. */
#pragma once

#include "base/child.h"
#include "capture/recorder.h"
#include "capture/run_recorder.h"

struct run_report {
	struct report_hook hook;
	char *text;	/* if the hook has returned one; the caller frees it */
	pid_t recorder; /* with a text, it may still be exiting, and the caller must reap it */
};

/*
 * Leaves the profile in the spool. `child` tells how the command fared, with or without a profile:
 * it has either ended or never run.
 */
bool capture_run(const struct recorder_options *options, char *const command[], struct child *child,
		 struct run_report *report, struct error *error);
