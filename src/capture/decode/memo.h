/* Remembers decoded instructions. Samples fall in the same few loops, in every rank. */
#pragma once

#include "capture/decode/instruction.h"

#define MEMO_INDEX_BITS 14
#define MEMO_INSTRUCTIONS 4096
#define MAX_INSTRUCTION_BYTES 15

struct remembered_instruction {
	uint64_t address;
	uint8_t bytes[MAX_INSTRUCTION_BYTES];
	bool is_movable;  /* it can be used at another address */
	uint8_t relative; /* a bit for each of its numbers that moves with it */
	struct instruction instruction;
};

/* Starts as zeros, but for the decoder. */
struct decode_memo {
	const struct decoder *decoder;
	uint16_t index[1 << MEMO_INDEX_BITS];
	/* They are used in a circle, so a loop's instructions lie together, as in its code. */
	struct remembered_instruction instructions[MEMO_INSTRUCTIONS];
	size_t added, latest;
};

/* Gives what the decoder would. */
bool memo_decode(struct decode_memo *memo, const uint8_t *code, size_t size, uint64_t address,
		 struct instruction *out);
