#include "capture/decode/memo.h"

#include <string.h>

#define SMALLEST_PAGE_BYTES 4096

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

/* The first bytes and the place within a page are the same in every process. */
static size_t index_of(const uint8_t *code, size_t size, uint64_t address)
{
	uint32_t first = 0;

	if (size >= sizeof(first))
		memcpy(&first, code, sizeof(first));
	return ((uint64_t)first * SMALLEST_PAGE_BYTES + address % SMALLEST_PAGE_BYTES) *
		       0x9e3779b97f4a7c15ULL >>
	       (64 - MEMO_INDEX_BITS);
}

bool memo_decode(struct decode_memo *memo, const uint8_t *code, size_t size, uint64_t address,
		 struct instruction *out)
{
	uint16_t *number = &memo->index[index_of(code, size, address)];
	struct remembered_instruction *known = &memo->instructions[*number];
	size_t length = known->instruction.length;
	bool is_same = length && length <= size && !memcmp(known->bytes, code, length);

	if (is_same && (known->is_movable || known->address == address)) {
		*out = known->instruction;
		if (has_target(out))
			out->target += address - known->address;
		return true;
	}
	if (!memo->decoder->decode(code, size, address, out))
		return false;
	if (!is_same)
		known = &memo->instructions[ *number = memo->added++ % MEMO_INSTRUCTIONS];
	*known = (struct remembered_instruction){
		.address = address, .is_movable = is_movable(out), .instruction = *out};
	memcpy(known->bytes, code, out->length);
	return true;
}
