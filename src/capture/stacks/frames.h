/* The native frames of one stack. */
#pragma once

#include "capture/stacks/objects.h"

/* The registers that unwinding follows. */
struct frame_registers {
	uint64_t ip; /* in a caller, one byte before the return address */
	uint64_t sp, frame_pointer, second_pointer;
};

struct stack_frame {
	struct frame_registers registers;
	uint64_t offset; /* in the object's file; in generated code, the address */
	const struct code_object *object;
	const char *symbol; /* only one that has a role; else NULL */
	enum role role;
};

struct stack_frames {
	ARRAY(struct stack_frame) list; /* innermost first */
	bool is_complete;		/* it reaches the start of the thread */
};
