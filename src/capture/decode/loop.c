#include "capture/decode/loop.h"

#include <string.h>
#include <sys/param.h>

#define MOST_VARIABLES 16
/* An access may have stalled the sample if it is this far behind it, or in a loop this short. */
#define STALL_BEHIND 3
#define SHORT_LOOP 8

struct loop_state {
	const struct code_sample *sample;
	uint64_t seed, guesses;
	uint64_t registers[REGISTER_COUNT];
	struct loop_variable {
		uint64_t address, value;
	} variables[MOST_VARIABLES]; /* the first that the loop has written */
	int variable_count;
	uint64_t flags; /* the result of the latest arithmetic */
};

static uint64_t made_up(const struct loop_state *state, uint64_t cause)
{
	uint64_t mixed = (cause + state->seed) * 0x9e3779b97f4a7c15ULL;

	return (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9ULL >> 34;
}

static uint64_t register_value(const struct loop_state *state, int8_t number)
{
	return number < 0 ? 0 : state->registers[number];
}

static uint64_t scaled_index(const struct loop_state *state, const struct memory_operand *operand)
{
	uint64_t index = register_value(state, operand->index);

	return (operand->index_is_32_bits ? (uint64_t)(int32_t)index : index) << operand->shift;
}

static uint64_t sum_of(const struct loop_state *state, const struct memory_operand *operand)
{
	return register_value(state, operand->base) + scaled_index(state, operand) +
	       operand->displacement;
}

static bool is_on_stack(const struct code_sample *sample, uint64_t address, size_t size)
{
	return sample->stack_size >= size &&
	       address - sample->stack_address <= sample->stack_size - size;
}

static struct loop_variable *variable_at(struct loop_state *state, uint64_t address)
{
	for (int i = 0; i < state->variable_count; i++)
		if (state->variables[i].address == address)
			return &state->variables[i];
	return NULL;
}

static uint64_t load(struct loop_state *state, uint64_t address, size_t size)
{
	const struct code_sample *sample = state->sample;
	const struct loop_variable *written = variable_at(state, address);
	uint64_t value = 0;

	if (written)
		return written->value;
	if (!is_on_stack(sample, address, size))
		return made_up(state, address);
	memcpy(&value, sample->stack + (address - sample->stack_address), size);
	return value;
}

static void store(struct loop_state *state, uint64_t address, uint64_t value)
{
	struct loop_variable *variable = variable_at(state, address);

	if (!variable && state->variable_count < MOST_VARIABLES)
		variable = &state->variables[state->variable_count++];
	if (variable)
		*variable = (struct loop_variable){address, value};
}

static uint64_t compute(struct loop_state *state, const struct arithmetic *work, uint64_t address)
{
	size_t size = work->is_32_bits ? sizeof(uint32_t) : sizeof(uint64_t);
	uint64_t left = work->left == IN_MEMORY ? load(state, address, size)
						: register_value(state, work->left);
	uint64_t result = work->right.base == IN_MEMORY ? load(state, address, size)
							: sum_of(state, &work->right);

	if (work->operation == INTEGER_ADD)
		result = left + result;
	else if (work->operation == INTEGER_SUBTRACT)
		result = left - result;
	else if (work->operation == INTEGER_MULTIPLY)
		result = left * result + register_value(state, work->addend);
	return work->is_32_bits ? (uint64_t)(int32_t)result : result;
}

/* Returns the result of its arithmetic. */
static uint64_t execute(struct loop_state *state, const struct instruction *instruction,
			uint64_t address)
{
	const struct arithmetic *work = &instruction->arithmetic;
	const struct register_assignment *assignment = &instruction->assignment;
	uint64_t result = work->operation ? compute(state, work, address) : 0;
	uint64_t assigned =
		assignment->destination == NO_REGISTER ? 0 : sum_of(state, &assignment->source);

	for (uint32_t left = instruction->written_registers; left; left &= left - 1)
		state->registers[__builtin_ctz(left)] = made_up(state, ++state->guesses);
	if (assignment->destination != NO_REGISTER)
		state->registers[assignment->destination] = assigned;
	if (work->operation > INTEGER_COPY)
		state->flags = result;
	else if (instruction->effect == EFFECT_TEST)
		state->flags = made_up(state, ++state->guesses);
	if (work->operation && work->destination == IN_MEMORY)
		store(state, address, result);
	else if (work->operation && work->destination != NO_REGISTER)
		state->registers[work->destination] = result;
	return result;
}

static void run_turns(struct loop *loop, int run)
{
	struct loop_state state = {.sample = loop->sample, .seed = (run + 1ULL) << 60};

	memcpy(state.registers, loop->sample->registers, sizeof(state.registers));
	/* The first turn mixes true values with made-up ones, so the next overwrites its record. */
	for (int turn = -1; turn < LOOP_TURNS; turn++) {
		for (int i = 0; i < loop->count; i++) {
			const struct instruction *next = &loop->code[i];
			struct loop_step *step = &loop->steps[run][i];
			uint64_t seen =
				next->operand_count ? sum_of(&state, next->operands) : state.flags;

			step->seen[MAX(turn, 0)] = seen;
			step->results[MAX(turn, 0)] = execute(&state, next, seen);
		}
	}
}

const struct loop_step *loop_steps(struct loop *loop, int run)
{
	while (loop->runs <= run)
		run_turns(loop, loop->runs++);
	return loop->steps[run];
}

void loop_init(struct loop *loop, const struct instruction *code, int count,
	       const struct code_sample *sample)
{
	loop->code = code;
	loop->count = count;
	loop->sample = sample;
	loop->runs = 0;
}

bool loop_may_stall_at(const struct loop *loop, int index)
{
	const struct instruction *access = &loop->code[index];

	return access->operand_count && access->operand_bytes && !access->is_gather &&
	       (loop->count <= SHORT_LOOP || index == 0 || index >= loop->count - STALL_BEHIND);
}
