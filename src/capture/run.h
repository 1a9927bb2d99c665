/* Records a command from its first instruction to its end. */
#pragma once

#include "base/child.h"
#include "capture/recorder.h"

/*
 * Leaves the profile in the spool. `child` tells how the command fared, with or without a profile:
 * it has either ended or never run.
 */
bool capture_run(const struct recorder_options *options, char *const command[], struct child *child,
		 struct error *error);
