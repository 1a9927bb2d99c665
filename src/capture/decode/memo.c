#include "capture/decode/memo.h"

#include <string.h>
#include <sys/param.h>

#define SMALLEST_PAGE_BYTES 4096
#define NUMBERS 5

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

/* The numbers of an instruction that may be relative to its address. The target is first. */
static uint64_t *number_of(struct instruction *instruction, int which)
{
	int64_t *displacements[NUMBERS - 1] = {&instruction->operands[0].displacement,
					       &instruction->operands[1].displacement,
					       &instruction->assignment.source.displacement,
					       &instruction->arithmetic.right.displacement};

	return which ? (uint64_t *)displacements[which - 1] : &instruction->target;
}

/* A decoding that lies whole pages away shows which numbers move. */
static void learn_to_move(struct remembered_instruction *known, struct instruction *moved,
			  uint64_t distance)
{
	known->relative = 0;
	known->is_movable = true;
	for (int which = 0; which < NUMBERS; which++) {
		uint64_t change = *number_of(moved, which) - *number_of(&known->instruction, which);

		known->relative |= (change != 0) << which;
		known->is_movable &= !change || change == distance;
	}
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

static bool has_bytes(const struct remembered_instruction *known, const uint8_t *code, size_t size)
{
	size_t same = 0, length = MIN(known->instruction.length, size);

	while (same < length && known->bytes[same] == code[same])
		same++;
	return length && same == length;
}

static bool is_at(const struct remembered_instruction *known, const uint8_t *code, size_t size,
		  uint64_t address)
{
	return !((address - known->address) % SMALLEST_PAGE_BYTES) && has_bytes(known, code, size);
}

static void recall(const struct remembered_instruction *known, uint64_t address,
		   struct instruction *out)
{
	*out = known->instruction;
	for (int which = 0; known->relative >> which; which++)
		if (known->relative >> which & 1)
			*number_of(out, which) += address - known->address;
}

bool memo_decode(struct decode_memo *memo, const uint8_t *code, size_t size, uint64_t address,
		 struct instruction *out)
{
	uint16_t *indexed = &memo->index[index_of(code, size, address)];
	size_t place = (memo->latest + 1) % MEMO_INSTRUCTIONS;

	/* The recorder's caches are cold, and unlike the index, the next place has been prefetched.
	 */
	if (!is_at(&memo->instructions[place], code, size, address))
		place = *indexed;

	struct remembered_instruction *known = &memo->instructions[place];
	bool is_known = is_at(known, code, size, address);

	if (is_known && known->instruction.length > size)
		return false;
	if (is_known && (known->is_movable || known->address == address)) {
		recall(known, address, out);
	} else if (!memo->decoder->decode(code, size, address, out)) {
		return false;
	} else if (is_known) {
		learn_to_move(known, out, address - known->address);
	} else {
		*indexed = place = memo->added++ % MEMO_INSTRUCTIONS;
		known = &memo->instructions[place];
		*known = (struct remembered_instruction){.address = address,
							 .is_movable = is_movable(out),
							 .relative = has_target(out),
							 .instruction = *out};
		memcpy(known->bytes, code, out->length);
	}
	memo->latest = place;
	return true;
}
