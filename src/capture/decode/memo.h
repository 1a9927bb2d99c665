/* Remembers decoded instructions. Samples fall in the same few loops, in every rank. */
#pragma once

#include "capture/decode/instruction.h"

#define MEMO_SLOTS 2048
#define MAX_INSTRUCTION_BYTES 15

struct remembered_instruction {
	uint64_t address;
	uint8_t bytes[MAX_INSTRUCTION_BYTES];
	struct instruction instruction;
};

/* Starts as zeros, but for the decoder. */
struct decode_memo {
	const struct decoder *decoder;
	struct remembered_instruction slots[MEMO_SLOTS];
};

/* Gives what the decoder would. */
bool memo_decode(struct decode_memo *memo, const uint8_t *code, size_t size, uint64_t address,
		 struct instruction *out);
