/* Finds the native frames of a copied stack, with the objects' own unwind tables. */
#pragma once

#include "capture/stacks/deep_stacks.h"

#define CACHED_RULES 8192

struct cached_rule {
	const struct code_object *object;
	uint64_t offset;
	const char *symbol;
	enum role role;
	struct frame_rule rule;
};

struct unwinder {
	struct mapping_finder finder;
	struct objects objects;
	struct deep_stacks deep_stacks;
	struct cached_rule rules[CACHED_RULES];
};

/* Replaces the frames. `finder.was_refused` tells whether a limit cut them short. */
void unwind_stack(struct unwinder *unwinder, struct mappings *mappings, struct stack_copy *copy,
		  struct stack_frames *frames);
