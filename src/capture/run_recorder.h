/* The process that records for `whorl run`, and the messages between it and its parent. */
#pragma once

#include "base/child.h"
#include "capture/recorder.h"

/* From the recorder: once before the command starts, and once when the profile is finished. */
struct recorder_status {
	bool has_failed, uses_proc;
	struct error error;
};

/*
 * To the recorder: once when the command starts, with its pidfd, and after its end at each change.
 */
struct command_status {
	bool has_ended;
	int wait_status;
	int64_t ended_ns;
	struct rusage usage;
};

/*
 * The recorder's main function. It runs in a fork of the command's parent, and ends when that does.
 */
__attribute__((noreturn)) void run_recorder(const struct recorder_options *options,
					    char *const command[], pid_t monitor, int link);
