#include "capture/decode/spin.h"

/* A bit for each register. */
struct values {
	uint32_t varying; /* changed by the loop itself in each iteration */
	uint32_t polled;  /* read from a fixed address */
};

static uint32_t registers_of(const struct memory_operand *operand)
{
	return (operand->base == NO_REGISTER ? 0 : 1U << operand->base) |
	       (operand->index == NO_REGISTER ? 0 : 1U << operand->index);
}

static uint32_t address_registers(const struct instruction *instruction)
{
	uint32_t registers = 0;

	for (int i = 0; i < instruction->operand_count; i++)
		registers |= registers_of(&instruction->operands[i]);
	return registers;
}

static bool is_assignment(const struct instruction *instruction)
{
	return instruction->assignment.destination != NO_REGISTER && !instruction->operand_count;
}

static void follow(const struct instruction *instruction, struct values *values)
{
	uint32_t written = instruction->written_registers;
	uint32_t inputs = is_assignment(instruction) ? registers_of(&instruction->assignment.source)
						     : instruction->compared_registers |
							       address_registers(instruction);
	bool varies = inputs & values->varying;
	bool polls = !varies && (instruction->operand_count || inputs & values->polled);

	values->varying = (values->varying & ~written) | (varies ? written : 0);
	values->polled = (values->polled & ~written) | (polls ? written : 0);
}

bool spin_is_polling(const struct instruction *loop, int count)
{
	struct values values = {0};
	bool tests_memory = false;

	for (int i = 0; i < count; i++) {
		if (loop[i].effect == EFFECT_ANY && !is_assignment(&loop[i]))
			return false;
		values.varying |= loop[i].written_registers;
	}
	/* The first pass finds the registers that get the same value each time. */
	for (int i = 0; i < count; i++)
		follow(&loop[i], &values);
	for (const struct instruction *next = loop; next < loop + count; next++) {
		tests_memory |= next->effect == EFFECT_TEST &&
				(next->operand_count || next->compared_registers & values.polled);
		follow(next, &values);
		if (values.varying & next->written_registers)
			return false;
	}
	return tests_memory;
}
