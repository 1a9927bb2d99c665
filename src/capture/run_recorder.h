/* The process that records for `whorl run`, and the messages between it and its parent. */
#pragma once

#include "base/child.h"
#include "capture/recorder.h"

/*
 * Runs last in the recorder, on the finished profile. It returns the text of the report, or NULL,
 * and may end the process.
 */
struct report_hook {
	char *(*run)(struct profile_writer *writer, int64_t spare_bytes, const void *context);
	const void *context;
};

/*
 * From the recorder: once before the command starts, and once when the profile is finished. The
 * report may follow, with its NUL.
 */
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
					    struct report_hook hook, char *const command[],
					    pid_t monitor, int link);
