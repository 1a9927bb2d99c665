/* Reads a blocked thread's Python frames from outside, with the walk that the probes use. */
#pragma once

#include "capture/stacks/python/codes.h"
#include "capture/stacks/stack_parts.h"

/* Adds them to the copy, and their names to `codes`. It takes the right to trace the thread. */
void python_read_live_frames(struct stack_copy *copy, struct python_codes *codes);
