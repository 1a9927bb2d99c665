/* Puts a stack's Python frames among its native ones. */
#pragma once

#include "capture/stacks/call_nodes.h"
#include "capture/stacks/frames.h"
#include "capture/stacks/python/codes.h"
#include "capture/stacks/python/cold_pages.h"
#include "capture/stacks/python/placement.h"
#include "capture/stacks/stack_parts.h"

struct python_interpreter {
	const struct code_object *object;
	bool was_read; /* some stack in it has had Python frames */
};

struct python_stacks {
	struct locations *locations;
	struct python_codes codes;
	struct python_cold_pages cold_pages;
	ARRAY(struct python_interpreter) interpreters;
	/* Of the last stack. */
	struct mixed_stack mixed;
	location_list path;
};

void python_stacks_init(struct python_stacks *stacks, struct locations *locations);
void python_stacks_free(struct python_stacks *stacks);
/*
 * `path` has the location of each of `frames`, and then perhaps a cut. An interpreter whose frames
 * never come is noted in the profile, as the absence "python".
 */
void python_stacks_interleave(struct python_stacks *stacks, const struct stack_copy *copy,
			      const struct stack_frames *frames, location_list *path);
