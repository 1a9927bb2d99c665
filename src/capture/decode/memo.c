#include "capture/decode/memo.h"

#include <string.h>

static bool has_target(const struct instruction *instruction)
{
	return instruction->flow == FLOW_BRANCH || instruction->flow == FLOW_JUMP;
}

/* An address with no base may be relative to the code, which each process maps elsewhere. */
static bool is_movable(const struct instruction *instruction)
{
	const struct register_assignment *assignment = &instruction->assignment;

	for (int i = 0; i < instruction->operand_count; i++)
		if (instruction->operands[i].base == NO_REGISTER)
			return false;
	if (instruction->arithmetic.operation == INTEGER_COPY &&
	    instruction->arithmetic.right.base == NO_REGISTER)
		return false;
	return (instruction->flow == FLOW_NEXT || has_target(instruction)) &&
	       (assignment->destination == NO_REGISTER || assignment->source.base != NO_REGISTER);
}

bool memo_decode(struct decode_memo *memo, const uint8_t *code, size_t size, uint64_t address,
		 struct instruction *out)
{
	/* The place within a page is the same in every process. */
	struct remembered_instruction *slot =
		&memo->slots[address / memo->decoder->alignment % MEMO_SLOTS];
	size_t length = slot->instruction.length;

	if (length && length <= size && !memcmp(slot->bytes, code, length)) {
		*out = slot->instruction;
		if (has_target(out))
			out->target += address - slot->address;
		return true;
	}
	if (!memo->decoder->decode(code, size, address, out))
		return false;
	if (is_movable(out)) {
		*slot = (struct remembered_instruction){.address = address, .instruction = *out};
		memcpy(slot->bytes, code, out->length);
	}
	return true;
}
