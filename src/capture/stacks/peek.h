/*
 * Copies the stack of a blocked thread from outside, for a wait that the probes did not see begin
 * and that may never end. It takes the right to trace the thread, but does not stop it.
 */
#pragma once

#include "capture/stacks/python/codes.h"
#include "capture/stacks/stack_parts.h"

/* Fills in the record and the copy. False if the thread is not blocked, or may not be read. */
bool peek_stack(const struct record *progress, struct stack_record *record, struct stack_copy *copy,
		struct python_codes *codes);
