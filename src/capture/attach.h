/* Records processes that are already running, and all that they start. */
#pragma once

#include "capture/recorder.h"

enum attach_kind {
	ATTACH_PROCESS,
	ATTACH_CGROUP,
	ATTACH_CONTAINER,
};

struct attach_target {
	enum attach_kind kind;
	const char *name;
	double duration_s; /* INFINITY for as long as it runs */
};

/* Ends with the target, after the duration, or at a signal. Leaves the profile in the spool. */
bool capture_attach(const struct recorder_options *options, const struct attach_target *target,
		    struct error *error);
