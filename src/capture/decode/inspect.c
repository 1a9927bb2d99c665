/*
 * A sampling interrupt skids: it often arrives a few instructions after the slow one has finished.
 * So the code is decoded both before and after the sampled address.
 */
#include "capture/decode/inspect.h"

#include <stdlib.h>
#include <sys/param.h>

#include "capture/decode/spin.h"

#define AHEAD 24
#define BEHIND 6
/* Most samples of a stalled load land within this many instructions after it. */
#define JUST_BEHIND 2
/* x86 decoding that starts at any byte resynchronises within a few instructions. */
#define RUN_UP_BYTES 48
#define RUN_UP_TRIES 8
/* User space starts above the first and ends below the second. */
#define LOWEST_PAGE 16
#define HIGHEST_PAGE (1ULL << 36)

struct neighbourhood {
	struct instruction ahead[AHEAD]; /* from the sampled one on, along the likely path */
	int ahead_count;
	bool is_loop;			   /* the path leads back to the sampled instruction */
	struct instruction behind[BEHIND]; /* nearest first */
	int behind_count;
};

struct known_registers {
	uint64_t values[REGISTER_COUNT];
	uint32_t stale;
};

static bool decode_at(struct decode_memo *memo, const struct code_sample *sample, uint64_t address,
		      struct instruction *out)
{
	uint64_t offset = address - sample->address;

	return offset < sample->size &&
	       memo_decode(memo, sample->code + offset, sample->size - offset, address, out);
}

/* Backward branches are taken to be loops, and forward ones to fall through. */
static void read_ahead(struct decode_memo *memo, const struct code_sample *sample,
		       struct neighbourhood *near)
{
	uint64_t address = sample->ip;

	while (near->ahead_count < AHEAD && !near->is_loop) {
		struct instruction *next = &near->ahead[near->ahead_count];

		if (!decode_at(memo, sample, address, next))
			return;
		near->ahead_count++;
		if (next->flow == FLOW_CALL || next->flow == FLOW_LEAVE)
			return;
		if (next->flow == FLOW_JUMP ||
		    (next->flow == FLOW_BRANCH && next->target <= address))
			address = next->target;
		else
			address += next->length;
		near->is_loop = address == sample->ip;
	}
}

static bool read_behind_from(struct decode_memo *memo, const struct code_sample *sample,
			     uint64_t address, struct neighbourhood *near)
{
	struct instruction recent[BEHIND];
	int count = 0;

	while (address < sample->ip) {
		struct instruction *next = &recent[count++ % BEHIND];

		if (!decode_at(memo, sample, address, next))
			return false;
		address += next->length;
		/* What came before a jump or a call did not run just now. */
		if (next->flow != FLOW_NEXT && next->flow != FLOW_BRANCH)
			count = 0;
	}
	for (int i = 1; address == sample->ip && i <= MIN(count, BEHIND); i++)
		near->behind[near->behind_count++] = recent[(count - i) % BEHIND];
	return address == sample->ip;
}

static void read_behind(struct decode_memo *memo, const struct code_sample *sample,
			struct neighbourhood *near)
{
	uint64_t start = sample->ip - MIN(RUN_UP_BYTES, sample->ip - sample->address);

	if (near->is_loop) {
		for (int i = 1; i <= MIN(near->ahead_count, BEHIND); i++)
			near->behind[near->behind_count++] = near->ahead[near->ahead_count - i];
		return;
	}
	for (int tries = 0; tries < RUN_UP_TRIES; tries++)
		if (read_behind_from(memo, sample, start + tries * memo->decoder->alignment, near))
			return;
}

static enum work work_of(const struct instruction *instruction)
{
	if (instruction->action == ACTION_SCALAR_FLOAT)
		return WORK_SCALAR;
	if (instruction->action != ACTION_VECTOR)
		return instruction->action == ACTION_SPIN ? WORK_SPIN : WORK_OTHER;
	switch (instruction->vector_bits) {
	case 64:
		return WORK_VECTOR_64;
	case 128:
		return WORK_VECTOR_128;
	case 256:
		return WORK_VECTOR_256;
	case 512:
		return WORK_VECTOR_512;
	}
	return WORK_VECTOR_SCALABLE;
}

/* Loads, stores and loop counting serve the arithmetic beside them, so the nearest decides. */
static enum work nearest_work(const struct neighbourhood *near)
{
	enum work work = WORK_OTHER;

	if (near->is_loop && spin_is_polling(near->ahead, near->ahead_count))
		return WORK_SPIN;
	for (int i = 0; i < BEHIND && work == WORK_OTHER; i++) {
		if (i < near->behind_count)
			work = work_of(&near->behind[i]);
		if (i < near->ahead_count && work == WORK_OTHER)
			work = work_of(&near->ahead[i]);
	}
	return work;
}

static void note_instruction_sets(const struct neighbourhood *near, struct inspection *out)
{
	for (int i = 0; i < near->ahead_count; i++) {
		const char *set = near->ahead[i].instruction_set;
		int slot = 0;

		while (slot < INSPECTED_SETS - 1 && out->instruction_sets[slot] &&
		       out->instruction_sets[slot] != set)
			slot++;
		if (set)
			out->instruction_sets[slot] = set;
		if (near->ahead[i].flow != FLOW_NEXT)
			return;
	}
}

static bool evaluate(const struct memory_operand *operand, const struct known_registers *registers,
		     uint64_t *value)
{
	*value = operand->displacement;
	if (operand->base != NO_REGISTER) {
		if (registers->stale >> operand->base & 1)
			return false;
		*value += registers->values[operand->base];
	}
	if (operand->index != NO_REGISTER) {
		uint64_t index = registers->values[operand->index];

		if (registers->stale >> operand->index & 1)
			return false;
		*value += (operand->index_is_32_bits ? (uint64_t)(int32_t)index : index)
			  << operand->shift;
	}
	return true;
}

/* Nearest first, so that the pages kept are the likeliest to matter. */
static void note_pages(const struct instruction *instruction,
		       const struct known_registers *registers, struct inspection *out)
{
	for (int i = 0; i < instruction->operand_count; i++) {
		uint64_t address;
		int slot = 0;

		if (!evaluate(&instruction->operands[i], registers, &address))
			continue;

		uint64_t page = address / SAMPLED_PAGE_BYTES;

		while (slot < ADDRESS_SAMPLE_PAGES && out->pages[slot] && out->pages[slot] != page)
			slot++;
		if (slot < ADDRESS_SAMPLE_PAGES && page >= LOWEST_PAGE && page < HIGHEST_PAGE)
			out->pages[slot] = page;
	}
}

static void step_forward(const struct instruction *instruction, struct known_registers *registers)
{
	const struct register_assignment *assignment = &instruction->assignment;
	uint64_t value;
	bool known = assignment->destination != NO_REGISTER &&
		     evaluate(&assignment->source, registers, &value);

	registers->stale |= instruction->written_registers;
	if (known) {
		registers->values[assignment->destination] = value;
		registers->stale &= ~(1U << assignment->destination);
	}
}

/* Only adding a constant or another register can be undone. */
static void step_back(const struct instruction *instruction, struct known_registers *registers)
{
	int8_t changed = instruction->assignment.destination;
	struct memory_operand step = instruction->assignment.source;
	uint32_t lost = instruction->written_registers;
	uint64_t amount;

	if (changed != NO_REGISTER && step.base == changed && step.index != changed) {
		step.base = NO_REGISTER;
		if (evaluate(&step, registers, &amount)) {
			registers->values[changed] -= amount;
			lost &= ~(1U << changed);
		}
	}
	registers->stale |= lost;
}

static int count_pages(const struct inspection *out)
{
	int count = 0;

	while (count < ADDRESS_SAMPLE_PAGES && out->pages[count])
		count++;
	return count;
}

static bool has_lost_address(const struct instruction *instruction,
			     const struct known_registers *registers)
{
	uint64_t address;

	for (int i = 0; i < instruction->operand_count; i++)
		if (!evaluate(&instruction->operands[i], registers, &address))
			return true;
	return false;
}

/* Whether the likeliest cause of the sample is a gather, or a load that overwrote its address. */
static bool is_blind(const struct neighbourhood *near, const struct known_registers *sampled,
		     bool all_near)
{
	struct known_registers registers = *sampled;
	bool is_lost = false, is_lost_next_turn = !all_near;

	for (int i = 0; i < near->behind_count; i++) {
		if (near->behind[i].is_gather)
			return true;
		step_back(&near->behind[i], &registers);
		is_lost |= i < JUST_BEHIND && has_lost_address(&near->behind[i], &registers);
	}
	registers = *sampled;
	for (int i = 0; i < near->ahead_count && all_near; i++) {
		is_lost_next_turn |= has_lost_address(&near->ahead[i], &registers);
		step_forward(&near->ahead[i], &registers);
	}
	return near->ahead[0].is_gather || (is_lost && is_lost_next_turn);
}

static void find_pages(const struct neighbourhood *near, const struct code_sample *sample,
		       struct inspection *out)
{
	struct known_registers sampled = {0}, registers;
	/* In a short loop, the preceding instructions also run in the next iteration. */
	bool all_near = near->is_loop && near->ahead_count <= BEHIND;
	bool is_in_prefetches = true;

	for (int i = 0; i < REGISTER_COUNT; i++)
		sampled.values[i] = sample->registers[i];
	if (is_blind(near, &sampled, all_near))
		out->pages[0] = UNKNOWN_PAGE;
	registers = sampled;
	for (int i = 0; i < near->behind_count && !all_near; i++) {
		step_back(&near->behind[i], &registers);
		note_pages(&near->behind[i], &registers, out);
	}
	registers = sampled;
	for (int i = 0; i < near->ahead_count; i++) {
		note_pages(&near->ahead[i], &registers, out);
		step_forward(&near->ahead[i], &registers);
		/* A run of prefetches stalls on memory too. The access that ends it shows where. */
		if (i == 0 || all_near || (is_in_prefetches && !out->near))
			out->near = count_pages(out);
		is_in_prefetches &= near->ahead[i].is_prefetch;
	}
}

struct inspection inspect_code(struct decode_memo *memo, const struct code_sample *sample)
{
	struct neighbourhood near = {0};
	struct inspection out = {.work = WORK_UNSEEN};

	read_ahead(memo, sample, &near);
	if (!near.ahead_count)
		return out;
	read_behind(memo, sample, &near);
	out.work = nearest_work(&near);
	note_instruction_sets(&near, &out);
	find_pages(&near, sample, &out);
	return out;
}
