/* What a live R is evaluating: its calls, and the for loops that run in each. */
#pragma once

#include "base/array.h"
#include "capture/stacks/r/heap.h"

/* The variables of libR that are read. */
enum r_variable {
	R_VARIABLE_CONTEXT,
	R_VARIABLE_PROTECTED,
	R_VARIABLE_STACK_TOP,
	R_VARIABLE_STACK_END,
	R_VARIABLE_GLOBAL_ENVIRONMENT,
	R_VARIABLE_BASE_NAMESPACE,
	R_VARIABLE_COUNT,
};

extern const char *const r_variable_names[R_VARIABLE_COUNT];

#define MAX_R_NESTING 8

/* A call of a closure, or a statement: the script's own, or one given to eval() as by source(). */
struct r_frame {
	uint64_t closure, call; /* 0 for a statement */
	uint64_t statement;
	uint64_t environment;
	uint64_t stack_base; /* its loops are above this on the bytecode's stack */
	uint64_t loop_variables[MAX_R_NESTING]; /* symbols, outermost first */
	int loop_count;
};

typedef ARRAY(struct r_frame) r_frame_list; /* innermost first */

/* `variables` has their addresses. It fails if the calls changed too much during the reading. */
bool r_read_frames(struct r_heap *heap, const uint64_t *variables, r_frame_list *frames);
