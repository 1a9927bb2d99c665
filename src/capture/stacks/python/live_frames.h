/* Reads Python's memory from outside, with the probes' own walk. It takes the right to trace. */
#pragma once

#include "capture/stacks/python/codes.h"
#include "capture/stacks/stack_parts.h"

/* Adds them to the copy, and their names to `codes`. */
void python_read_live_frames(struct stack_copy *copy, struct python_codes *codes);
/*
 * Reads the frame's code object into `codes`, and returns its hash. Returns 0 if it cannot, or if
 * another has taken its place.
 */
uint64_t python_read_live_code(pid_t thread, const struct python_frames_part *part,
			       const struct python_frame *frame, struct python_codes *codes);
