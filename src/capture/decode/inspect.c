/*
 * A sampling interrupt skids: it often arrives a few instructions after the slow one has finished.
 * So the code is decoded both before and after the sampled address.
 */
#include "capture/decode/inspect.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "capture/decode/spin.h"
#include "capture/decode/strides.h"

#define AHEAD 24
#define BEHIND 6
/* Most samples of a stalled load land within this many instructions after it. */
#define JUST_BEHIND 2
/* x86 decoding that starts at any byte resynchronises within a few instructions. */
#define RUN_UP_BYTES 48
#define RUN_UP_TRIES 8
/* A store this far ahead may end an update whose load has stalled. */
#define UPDATE_AHEAD 5
/* What the frame pointer reaches within this distance of the stack pointer is a local variable. */
#define FRAME_BYTES (64 << 10)
/* User space starts above the first and ends below the second. */
#define LOWEST_PAGE 16
#define HIGHEST_PAGE (1ULL << 36)

struct neighbourhood {
	struct instruction *ahead; /* from the sampled one on, along the likely path */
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
	uint64_t address = sample->ip, inner_loop = 0;

	while (near->ahead_count < LONGEST_LOOP && !near->is_loop) {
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
		/* This is another loop, which the sample is not in. */
		if (near->ahead_count >= AHEAD && address == inner_loop && !near->is_loop)
			return;
		if (next->flow == FLOW_BRANCH && address == next->target)
			inner_loop = address;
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

static bool is_user_address(uint64_t address)
{
	return address / SAMPLED_PAGE_BYTES >= LOWEST_PAGE &&
	       address / SAMPLED_PAGE_BYTES < HIGHEST_PAGE;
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
		if (slot < ADDRESS_SAMPLE_PAGES && is_user_address(address))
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

static bool is_local(const struct decoder *decoder, const struct memory_operand *operand,
		     uint64_t address, const uint64_t *registers)
{
	return operand->base == decoder->stack_pointer ||
	       (operand->base == decoder->frame_pointer &&
		address - registers[decoder->stack_pointer] + FRAME_BYTES < 2UL * FRAME_BYTES);
}

/* A word that each turn loads and stores, however far apart unoptimised code puts the two. */
static struct profile_store find_update(const struct decoder *decoder, struct loop *loop)
{
	for (int i = 0; i < loop->count; i++) {
		if (!loop_may_stall_at(loop, i))
			continue;

		const struct loop_step *steps = loop_steps(loop, 0);
		uint64_t address = steps[i].seen[0];
		bool is_loaded = false, is_stored = false, is_atomic = false;

		if (address != steps[i].seen[1] || !is_user_address(address) ||
		    is_local(decoder, loop->code[i].operands, address, loop->sample->registers))
			continue;
		for (int other = 0; other < loop->count; other++) {
			if (steps[other].seen[0] != address)
				continue;
			is_loaded |= loop->code[other].is_load;
			is_stored |= loop->code[other].is_store;
			is_atomic |= loop->code[other].is_atomic;
		}
		if (is_loaded && is_stored && loop_steps(loop, 1)[i].seen[0] == address)
			return (struct profile_store){.address = address,
						      .kind = is_atomic ? STORE_ATOMIC
									: STORE_UPDATE};
	}
	return (struct profile_store){0};
}

/* An access to something other than a local variable. */
struct data_access {
	const struct instruction *instruction; /* or NULL */
	uint64_t address;		       /* 0 if it is lost */
};

static struct data_access access_of(const struct decoder *decoder,
				    const struct instruction *instruction,
				    const struct known_registers *registers)
{
	const struct memory_operand *operand = instruction->operands;
	uint64_t address;

	if (!instruction->operand_count || operand->base == decoder->stack_pointer)
		return (struct data_access){0};
	if (!evaluate(operand, registers, &address))
		return (struct data_access){instruction, 0};
	if (is_local(decoder, operand, address, registers->values))
		return (struct data_access){0};
	return (struct data_access){instruction, address};
}

static bool has_load_of(const struct data_access *accesses, int count, uint64_t address)
{
	for (int i = 0; i < count; i++)
		if (accesses[i].instruction && accesses[i].instruction->is_load &&
		    (!accesses[i].address || accesses[i].address == address))
			return true;
	return false;
}

/*
 * Whether the code ahead is sure to store to that word, as a function does that loads a state,
 * works on it and puts it back.
 */
static bool is_stored_ahead(const struct decoder *decoder, struct loop *path, uint64_t address)
{
	for (int i = 0; i < path->count && path->code[i].flow != FLOW_BRANCH; i++)
		if (path->code[i].is_store &&
		    path->code[i].operands->base != decoder->stack_pointer &&
		    loop_steps(path, 0)[i].seen[0] == address &&
		    loop_steps(path, 1)[i].seen[0] == address)
			return true;
	return false;
}

/* The store that may have stalled the sample, by itself or through a load of the same word. */
static struct profile_store find_store(const struct decoder *decoder,
				       const struct neighbourhood *near, struct loop *path)
{
	/* In the order in which they run. */
	struct data_access accesses[BEHIND + UPDATE_AHEAD] = {0};
	struct known_registers registers = {0};
	struct profile_store found = {0};
	int first_near = BEHIND - JUST_BEHIND - 1;

	memcpy(registers.values, path->sample->registers, sizeof(registers.values));

	struct known_registers before = registers;

	for (int i = 0; i < near->behind_count; i++) {
		step_back(&near->behind[i], &before);
		accesses[BEHIND - 1 - i] = access_of(decoder, &near->behind[i], &before);
	}
	for (int i = 0; i < MIN(near->ahead_count, UPDATE_AHEAD); i++) {
		accesses[BEHIND + i] = access_of(decoder, &near->ahead[i], &registers);
		step_forward(&near->ahead[i], &registers);
	}
	for (int i = first_near; i < (int)COUNT_OF(accesses); i++) {
		const struct instruction *store = accesses[i].instruction;
		uint64_t address = accesses[i].address;

		if (!store || !store->is_store || !is_user_address(address) ||
		    (i > BEHIND && !has_load_of(accesses + first_near, JUST_BEHIND + 2, address)))
			continue;

		enum store_kind kind = store->is_atomic			       ? STORE_ATOMIC
				       : has_load_of(accesses, i + 1, address) ? STORE_UPDATE
									       : STORE_PLAIN;

		if (kind > found.kind)
			found = (struct profile_store){.address = address, .kind = kind};
	}
	for (int i = BEHIND; i >= first_near && !near->is_loop && found.kind < STORE_UPDATE; i--)
		if (is_user_address(accesses[i].address) && accesses[i].instruction->is_load &&
		    is_stored_ahead(decoder, path, accesses[i].address))
			found = (struct profile_store){.address = accesses[i].address,
						       .kind = STORE_UPDATE};
	return found;
}

static bool stores_elsewhere(struct loop *loop, uint64_t address)
{
	for (int i = 0; i < loop->count; i++)
		if (loop->code[i].is_store &&
		    loop_steps(loop, 0)[i].seen[0] / CACHE_LINE_BYTES != address / CACHE_LINE_BYTES)
			return true;
	return false;
}

struct inspection inspect_code(struct decode_memo *memo, const struct code_sample *sample)
{
	struct instruction path[LONGEST_LOOP];
	struct neighbourhood near = {.ahead = path};
	struct inspection out = {.work = WORK_UNSEEN};

	read_ahead(memo, sample, &near);
	if (!near.ahead_count)
		return out;

	struct loop loop;
	bool is_loop = near.is_loop;

	/* Outside a loop, only the first turn means anything. */
	loop_init(&loop, path, near.ahead_count, sample);
	if (is_loop) {
		out.stride = strides_find(&loop);
		out.store = find_update(memo->decoder, &loop);
	}

	bool is_polling = is_loop && spin_is_polling(path, near.ahead_count);

	/* Only those need all of a long loop. */
	near.is_loop &= near.ahead_count <= AHEAD;
	near.ahead_count = MIN(near.ahead_count, AHEAD);
	read_behind(memo, sample, &near);
	if (!out.store.kind)
		out.store = find_store(memo->decoder, &near, &loop);
	if (is_loop && out.store.kind == STORE_PLAIN && stores_elsewhere(&loop, out.store.address))
		out.store.kind = STORE_AMONG_OTHERS;
	out.work = is_polling ? WORK_SPIN : nearest_work(&near);
	note_instruction_sets(&near, &out);
	find_pages(&near, sample, &out);
	return out;
}
