/*
 * A small parent for a step's recorder. It delivers the profile if the kernel kills the recorder.
 */
#pragma once

#include "capture/recorder.h"

/* Returns true in the recorder. In its parent it returns false, once all is over. */
bool guard_fork(const struct recorder_options *options, int socket);
