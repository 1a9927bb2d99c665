/* What is known of a thread at one CPU sample. */
#pragma once

#include "capture/decode/instruction.h"

struct code_sample {
	const uint8_t *code;
	size_t size;
	uint64_t address; /* of the first byte */
	uint64_t ip;
	uint64_t registers[REGISTER_COUNT];
	/* The innermost part of its stack, which may be empty. */
	const uint8_t *stack;
	size_t stack_size;
	uint64_t stack_address;
};
