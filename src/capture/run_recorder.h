/* The process that records for `whorl run`, and what the two tell each other. */
#pragma once

#include "base/child.h"
#include "capture/recorder.h"

/* From the recorder: once before the command starts, and once when the profile is finished. */
struct recorder_status {
	bool has_failed, uses_proc;
	struct error error;
};

/* To it: once when the command runs, with its pidfd, and from its end on whenever that changes. */
struct command_status {
	bool has_ended;
	int wait_status;
	int64_t ended_ns;
	struct rusage usage;
};

/* The recorder's whole life. It is a fork of the command's parent, and ends when that does. */
__attribute__((noreturn)) void run_recorder(const struct recorder_options *options,
					    char *const command[], pid_t monitor, int link);
