#include "capture/stacks/deep_stacks.h"

#include <string.h>

#define DEEP_BYTES (32 << 10)
/* About 2 MiB, for all threads together. */
#define MAX_KEPT_FRAMES 32768

struct deep_stack {
	uint64_t thread, process;
	struct stack_frame *frames;
	size_t count;
};

void deep_stacks_init(struct deep_stacks *stacks)
{
	*stacks = (struct deep_stacks){.by_thread = MAP_OF(struct deep_stack, thread)};
}

void deep_stacks_free(struct deep_stacks *stacks)
{
	map_for_each (struct deep_stack, stack, &stacks->by_thread)
		free(stack->frames);
	map_clear(&stacks->by_thread);
	stacks->frame_count = 0;
}

void deep_stacks_note(struct deep_stacks *stacks, const struct stack_record *record,
		      const struct stack_frames *frames)
{
	const struct stack_frame *list = frames->list.items;
	size_t count = frames->list.count;

	if (!count || list[count - 1].registers.sp - list[0].registers.sp < DEEP_BYTES)
		return;

	struct deep_stack *stack = map_find(&stacks->by_thread, &record->base.who.thread);

	if (stacks->frame_count + count > MAX_KEPT_FRAMES + (stack ? stack->count : 0))
		deep_stacks_free(stacks);
	stack = map_obtain(&stacks->by_thread, &record->base.who.thread);
	stacks->frame_count += count - stack->count;
	stack->process = record->base.who.process;
	stack->count = count;
	stack->frames = alloc_resize(stack->frames, count, sizeof(*list));
	memcpy(stack->frames, list, count * sizeof(*list));
}

/* The same call at the same depth; or else, in a recursion, the same call at any depth. */
static const struct stack_frame *find_frame(const struct deep_stack *stack,
					    const struct frame_registers *wanted)
{
	const struct stack_frame *innermost = NULL;
	bool is_recursive = false;

	for (const struct stack_frame *frame = stack->frames; frame < stack->frames + stack->count;
	     frame++) {
		if (frame->registers.ip != wanted->ip)
			continue;
		if (frame->registers.sp == wanted->sp)
			return frame;
		is_recursive = innermost;
		innermost = innermost ?: frame;
	}
	return is_recursive ? innermost : NULL;
}

bool deep_stacks_bridge(const struct deep_stacks *stacks, struct stack_copy *copy,
			struct stack_frames *frames)
{
	const struct deep_stack *stack =
		map_find(&stacks->by_thread, &copy->record->base.who.thread);
	struct frame_registers last = frames->list.items[frames->list.count - 1].registers;
	const struct stack_frame *frame = stack && stack->process == copy->record->base.who.process
						  ? find_frame(stack, &last)
						  : NULL;
	size_t count = frames->list.count;
	bool has_left_copy = false;
	uint64_t ignored;

	while (frame && ++frame < stack->frames + stack->count) {
		bool is_in_copy =
			stack_copy_read(copy, frame->registers.sp - sizeof(ignored), &ignored);

		/* The copy has this frame's return address, which is better than the kept one. */
		if (is_in_copy && has_left_copy)
			break;
		has_left_copy |= !is_in_copy;
		if (frame->registers.sp > last.sp)
			array_push(&frames->list, *frame);
	}
	return frames->list.count > count;
}
