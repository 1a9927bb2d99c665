/*
 * The probes copy a deep stack whole only now and then. Each thread's last such stack is kept, and
 * leads the unwinding across the middle that other copies lack.
 */
#pragma once

#include "base/map.h"
#include "capture/stacks/frames.h"
#include "capture/stacks/stack_parts.h"

struct deep_stacks {
	struct map by_thread;
	size_t frame_count;
};

void deep_stacks_init(struct deep_stacks *stacks);
void deep_stacks_free(struct deep_stacks *stacks);
/* Keeps a complete stack, if it is deep. */
void deep_stacks_note(struct deep_stacks *stacks, const struct stack_record *record,
		      const struct stack_frames *frames);
/*
 * If the last of the frames was in the thread's last deep stack, adds the callers that it had
 * then, up to the first whose own frame is in the copy. Returns whether it did.
 */
bool deep_stacks_bridge(const struct deep_stacks *stacks, struct stack_copy *copy,
			struct stack_frames *frames);
