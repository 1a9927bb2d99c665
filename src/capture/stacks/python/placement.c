/*
 * A run is the Python frames of one call of the evaluator. From 3.10 a run has an address on the C
 * stack, which needs no symbols. Runs without one are matched with the evaluator's frames in order.
 */
#include "capture/stacks/python/placement.h"

static uint64_t frame_bytes(const struct mixed_stack *stack, size_t index)
{
	const struct native_frame *frame = &stack->native.items[index];

	return index + 1 < stack->native.count ? frame[1].sp - frame->sp : 0;
}

static size_t count_evaluators(const struct mixed_stack *stack)
{
	size_t count = 0;

	array_each (frame, &stack->native)
		count += frame->is_evaluator;
	return count;
}

static bool is_like(const struct mixed_stack *stack, size_t index, size_t evaluator)
{
	const struct native_frame *frames = stack->native.items;

	return !frames[index].is_evaluator && frames[index].object == frames[evaluator].object &&
	       frame_bytes(stack, index) == frame_bytes(stack, evaluator);
}

/*
 * A compiler splits the evaluator's cold code off, and in a stripped file that has no symbol. Its
 * frames are as large as the evaluator's. They are accepted if there are not too many of them.
 */
static void find_cold_evaluators(struct mixed_stack *stack, size_t missing)
{
	size_t evaluator = 1, alike = 0, count = stack->native.count;

	/* The innermost frame may be only half made. */
	while (evaluator < count && !stack->native.items[evaluator].is_evaluator)
		evaluator++;
	if (evaluator + 1 >= count)
		return;
	for (size_t i = 0; i < count; i++)
		alike += is_like(stack, i, evaluator);
	for (size_t i = 0; i < count && alike <= missing; i++)
		stack->native.items[i].is_evaluator |= is_like(stack, i, evaluator);
}

static size_t next_evaluator(const struct mixed_stack *stack, size_t from)
{
	while (from < stack->native.count && !stack->native.items[from].is_evaluator)
		from++;
	return from;
}

static size_t frame_holding(const struct mixed_stack *stack, size_t from, uint64_t address)
{
	while (from < stack->native.count &&
	       (address < stack->native.items[from].sp ||
		address - stack->native.items[from].sp >= frame_bytes(stack, from)))
		from++;
	return from;
}

/* Returns the first native frame that a run may belong to. */
static size_t prepare_counting(struct mixed_stack *stack)
{
	size_t runs = 0, evaluators = count_evaluators(stack);

	array_each (placed, &stack->python)
		runs += placed->frame.entry == PYTHON_ENTRY_UNKNOWN;
	if (evaluators < runs)
		find_cold_evaluators(stack, runs - evaluators);
	/* The innermost call has not yet linked its frame, or has unlinked it. */
	if (runs && evaluators == runs + 1 && stack->python_is_complete)
		return next_evaluator(stack, 0) + 1;
	return 0;
}

void python_place_frames(struct mixed_stack *stack)
{
	const size_t beyond = stack->native.count;
	size_t from = prepare_counting(stack), place = beyond, first = 0;

	for (size_t last = 0; last < stack->python.count; last++) {
		uint64_t entry = stack->python.items[last].frame.entry;

		if (!entry && last + 1 < stack->python.count)
			continue;

		size_t found = entry > PYTHON_ENTRY_UNKNOWN ? frame_holding(stack, from, entry)
							    : next_evaluator(stack, from);

		/* Nothing lies beyond a complete stack, so the run stays with the one before it. */
		if (found < beyond || !stack->native_is_complete)
			place = found;
		from = place < beyond ? place + 1 : beyond;
		while (first <= last)
			stack->python.items[first++].place = place;
	}
}
