/* Decides where among a stack's native frames each of its Python frames belongs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "bpf/python_records.h"

struct native_frame {
	uint64_t sp;
	const void *object;
	bool is_evaluator; /* by its symbol */
};

struct placed_frame {
	struct python_frame frame;
	/* The index of the native frame that it lies just inside; their count for beyond them all.
	 */
	size_t place;
};

/* Both lists are innermost first, and complete if they reach the start of the thread. */
struct mixed_stack {
	ARRAY(struct native_frame) native;
	ARRAY(struct placed_frame) python;
	bool native_is_complete, python_is_complete;
};

/* Sets each `place`. They never decrease, so the Python frames keep their order. */
void python_place_frames(struct mixed_stack *stack);
