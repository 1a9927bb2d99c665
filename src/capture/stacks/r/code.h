/* Finds a function or statement of a live R in the scripts, with the lines of its for loops. */
#pragma once

#include "capture/stacks/r/heap.h"
#include "capture/stacks/r/script_files.h"

/* A zeroed one was not found. */
struct r_code {
	const struct r_script *script;
	char *name; /* of a function, or NULL */
	int32_t line;
	ARRAY(struct r_loop_line {
		uint64_t nest;
		int32_t line;
	})
	loops;
};

/* A loop is known by its variable and those of the loops around it. The outermost has `outer` 0. */
uint64_t r_loop_nest(uint64_t outer, uint64_t variable);

/* `formals` is 0 for a statement. Code whose words occur twice in the scripts is not found. */
struct r_code r_code_find(struct r_heap *heap, uint64_t formals, uint64_t expression,
			  const struct r_script_list *scripts);
/* 0 unless exactly one of its loops is that. */
int32_t r_code_loop_line(const struct r_code *code, uint64_t nest);
void r_code_free(struct r_code *code);
