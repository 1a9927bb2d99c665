/*
 * Where a table or a piece of the stack is missing, the unwinder guesses. It keeps a guess only if
 * the frames beyond it lead exactly to the start of the thread.
 */
#include "capture/stacks/unwind.h"

#include <string.h>
#include <sys/param.h>

#ifdef __x86_64__
#define FRAME_RECORD_ENDS_FRAME true
/* Where struct pt_regs has each register, by DWARF number. */
static const int saved_places[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0};
#define SAVED_PLACE(number) saved_places[number]
#define DWARF_REGISTERS COUNT_OF(saved_places)
#else
#define FRAME_RECORD_ENDS_FRAME false
#define SAVED_PLACE(number) (number)
#define DWARF_REGISTERS 32
#endif

/* The bits above hold arm64's pointer signature. */
#define ADDRESS_MASK ((1ULL << 48) - 1)
#define WORD sizeof(uint64_t)
#define MAX_FRAMES 32768
/* The entry code of a program or thread has next to no frame, and may have no table. */
#define ENTRY_FRAME_BYTES 32
/* The kernels of OpenBLAS, which have no table, keep buffers of up to 32 KiB in their frames. */
#define MAX_SEARCH_BYTES (40 << 10)
#define MAX_GUESSES 16
#define MAX_LIVE_READS 16
/* Only a frame this large is worth reading from the live thread. Such calls tend to last. */
#define LARGE_FRAME_BYTES (16 << 10)

struct stack_walk {
	struct unwinder *unwinder;
	struct mappings *mappings;
	struct stack_copy *copy;
	struct stack_frames *frames;
	struct frame_rule rule; /* of the last frame */
	uint64_t described_ip;	/* that the rule is for */
	uint64_t missing;	/* the address that the copy lacked, or 0 */
	int guesses;
};

static struct stack_frame *last_frame(const struct stack_walk *walk)
{
	return &walk->frames->list.items[walk->frames->list.count - 1];
}

static const struct cached_rule *rule_at(struct unwinder *unwinder, pid_t pid,
					 struct mapping *mapping, uint64_t offset)
{
	const struct code_object *object = mapping->object;
	struct cached_rule *cached = &unwinder->rules[(offset + object->id * 1031) % CACHED_RULES];

	if (cached->object == object && cached->offset == offset)
		return cached;

	enum object_state state = objects_prepare(&unwinder->objects, pid, mapping);
	const struct binary *binary = object_binary(object);

	unwinder->finder.was_refused |= state == OBJECT_REFUSED;
	*cached = (struct cached_rule){state == OBJECT_READY ? object : NULL, offset,
				       binary ? binary_role_symbol(binary, offset) : NULL,
				       object->role,
				       unwind_table_rule(object_unwind_table(object), offset)};
	if (cached->symbol)
		cached->role = libraries_symbol_role(cached->symbol);
	return cached;
}

/* Returns false if the address is in no code. */
static bool describe(struct stack_walk *walk, struct stack_frame *frame)
{
	struct unwinder *unwinder = walk->unwinder;
	const struct record *record = &walk->copy->record->base;
	struct code_address code = {record->who.tid, frame->registers.ip, record->time_ns,
				    record->type == RECORD_WAIT};
	struct mapping *mapping = mappings_locate(walk->mappings, &unwinder->finder, &code);

	if (!mapping)
		return false;
	mapping->object = mapping->object ?: objects_obtain(&unwinder->objects, code.pid, mapping);
	if (!mapping->object) {
		unwinder->finder.was_refused = true;
		return false;
	}
	frame->object = mapping->object;
	frame->offset = mapping_is_generated(mapping)
				? code.address
				: code.address - mapping->start + mapping->file_offset;

	const struct cached_rule *cached = rule_at(unwinder, code.pid, mapping, frame->offset);

	frame->symbol = cached->symbol;
	frame->role = cached->role;
	walk->rule = cached->rule;
	walk->described_ip = code.address;
	return true;
}

static bool add_frame(struct stack_walk *walk, struct frame_registers registers)
{
	struct stack_frame frame = {.registers = registers};

	if (walk->frames->list.count == MAX_FRAMES)
		return false;
	/* In a recursion, most frames are like the last. */
	if (walk->described_ip == registers.ip && walk->frames->list.count &&
	    last_frame(walk)->registers.ip == registers.ip) {
		frame = *last_frame(walk);
		frame.registers = registers;
	} else if (!describe(walk, &frame)) {
		return false;
	}
	array_push(&walk->frames->list, frame);
	return true;
}

static bool read_word(struct stack_walk *walk, uint64_t address, uint64_t *word)
{
	if (stack_copy_read(walk->copy, address, word))
		return true;
	walk->missing = address;
	return false;
}

/* Only the innermost frame has all of its registers. */
static bool read_register(const struct stack_walk *walk, unsigned number, uint64_t *value)
{
	const struct frame_registers *registers = &last_frame(walk)->registers;

	if (number == DWARF_STACK_POINTER)
		*value = registers->sp;
	else if (number == DWARF_FRAME_POINTER)
		*value = registers->frame_pointer;
	else if (number == DWARF_SECOND_POINTER)
		*value = registers->second_pointer;
	else if (number < DWARF_REGISTERS && walk->frames->list.count == 1)
		*value = walk->copy->record->registers[SAVED_PLACE(number)];
	else
		return false;
	return true;
}

static bool restore(struct stack_walk *walk, struct saved_register saved, uint64_t base,
		    uint64_t *value)
{
	if (saved.kind == SAVED_IN_REGISTER)
		return read_register(walk, saved.from, value);
	if (saved.kind == SAVED_FROM_REGISTER && !read_register(walk, saved.from, &base))
		return false;
	if (saved.kind != SAVED_FROM_BASE && saved.kind != SAVED_FROM_REGISTER)
		return saved.kind == SAVED_UNCHANGED;
	return read_word(walk, base + saved.offset, value);
}

/* A return address is after the call, perhaps in the next function. */
static uint64_t call_before(uint64_t return_address)
{
	return (return_address & ADDRESS_MASK) - 1;
}

/* On arm64, the innermost frame's return address may still be in a register. Otherwise 0. */
static uint64_t link_register(const struct stack_walk *walk __attribute__((unused)))
{
#ifdef SAVED_LINK
	if (walk->frames->list.count == 1)
		return walk->copy->record->registers[SAVED_LINK];
#endif
	return 0;
}

static bool step_by_table(struct stack_walk *walk)
{
	const struct frame_rule *rule = &walk->rule;
	struct frame_registers own = last_frame(walk)->registers, caller = own;
	bool is_innermost = walk->frames->list.count == 1;

	if (!read_register(walk, rule->base_register, &caller.sp))
		return false;
	caller.sp += rule->base_offset;
	if (rule->base_is_loaded && !read_word(walk, caller.sp, &caller.sp))
		return false;
	caller.sp += rule->base_addend;
	/* In an epilogue the slots are below the stack pointer, and the registers are back already.
	 */
	restore(walk, rule->frame_pointer, caller.sp, &caller.frame_pointer);
	restore(walk, rule->second_pointer, caller.sp, &caller.second_pointer);
	walk->missing = 0;
	caller.ip = link_register(walk);
	if (!restore(walk, rule->return_address, caller.sp, &caller.ip) || !caller.ip)
		return false;
	if (rule->is_signal_frame)
		return add_frame(walk, caller);
	caller.ip = call_before(caller.ip);
	return caller.sp + is_innermost > own.sp && add_frame(walk, caller);
}

/* JIT compilers and Go have no table, but link their frames. */
static bool step_by_frame_pointer(struct stack_walk *walk)
{
	struct frame_registers own = last_frame(walk)->registers, caller = own;

	if (own.frame_pointer < own.sp || own.frame_pointer % WORD ||
	    !stack_copy_read(walk->copy, own.frame_pointer, &caller.frame_pointer) ||
	    !stack_copy_read(walk->copy, own.frame_pointer + WORD, &caller.ip) || !caller.ip)
		return false;
	caller.ip = call_before(caller.ip);
	caller.sp = own.frame_pointer + 2 * WORD;
	if (!add_frame(walk, caller))
		return false;
	/* Go ends the chain with 0. Other code may have any value in that register. */
	walk->frames->is_complete = !caller.frame_pointer && !walk->rule.known &&
				    object_binary(last_frame(walk)->object);
	/* On arm64 a frame may go on above its record, so only the caller's own record is certain.
	 */
	walk->rule.known &= FRAME_RECORD_ENDS_FRAME;
	return true;
}

static bool is_outermost(const struct stack_walk *walk)
{
	return walk->frames->is_complete ||
	       (walk->rule.known && walk->rule.return_address.kind == SAVED_NOTHING) ||
	       (!walk->rule.known &&
		walk->copy->record->stack_top - last_frame(walk)->registers.sp <=
			ENTRY_FRAME_BYTES);
}

/* Goes as far as it can without guessing. Returns whether the stack is complete. */
static bool follow(struct stack_walk *walk)
{
	walk->missing = 0;
	while (!is_outermost(walk))
		if (!(walk->rule.known ? step_by_table(walk) : step_by_frame_pointer(walk)))
			return false;
	return walk->frames->is_complete = true;
}

static bool may_be_return_address(const struct stack_walk *walk, uint64_t word)
{
	const struct record *record = &walk->copy->record->base;
	uint64_t call = call_before(word);
	struct mapping *mapping = mappings_find(walk->mappings, call, record->time_ns);
	struct objects *objects = &walk->unwinder->objects;

	if (!mapping || mapping_is_generated(mapping))
		return false;
	mapping->object = mapping->object ?: objects_obtain(objects, record->who.tid, mapping);
	return mapping->object &&
	       objects_prepare(objects, record->who.tid, mapping) == OBJECT_READY &&
	       unwind_table_is_after_call(object_unwind_table(mapping->object),
					  call - mapping->start + mapping->file_offset);
}

static bool finish(struct stack_walk *walk);

/*
 * The frame pointer may have been saved and overwritten. It is then one of the words that the
 * function pushed, and the only kind among them that points further up the stack.
 */
static bool try_caller(struct stack_walk *walk, struct frame_registers caller)
{
	enum {
		PUSHED_WORDS = 8
	};
	size_t count = walk->frames->list.count;
	uint64_t top = walk->copy->record->stack_top ?: UINT64_MAX;

	for (int pushed = 1; pushed <= PUSHED_WORDS && walk->guesses < MAX_GUESSES; pushed++) {
		if (pushed > 1 &&
		    !stack_copy_read(walk->copy, caller.sp - pushed * WORD, &caller.frame_pointer))
			return false;
		if (pushed > 1 && (caller.frame_pointer < caller.sp || caller.frame_pointer > top))
			continue;
		walk->guesses++;
		if (add_frame(walk, caller) && walk->rule.known && finish(walk))
			return true;
		walk->frames->list.count = count;
	}
	return false;
}

/* For assembly without a table: tries each word of its frame that could be a return address. */
static bool search_for_caller(struct stack_walk *walk)
{
	struct frame_registers own = last_frame(walk)->registers, caller = own;
	uint64_t word = link_register(walk);

	for (; caller.sp - own.sp < MAX_SEARCH_BYTES && walk->guesses < MAX_GUESSES;
	     caller.sp += WORD) {
		caller.ip = call_before(word);
		if (word && may_be_return_address(walk, word) && try_caller(walk, caller))
			return true;
		if (!stack_copy_read(walk->copy, caller.sp, &word))
			return false;
	}
	return false;
}

static bool bridge_by_last_stack(struct stack_walk *walk)
{
	return deep_stacks_bridge(&walk->unwinder->deep_stacks, walk->copy, walk->frames) &&
	       describe(walk, last_frame(walk)) && follow(walk);
}

static bool bridge_by_live_thread(struct stack_walk *walk)
{
	enum {
		SAVED_REGISTER_BYTES = 256
	};

	if (walk->missing - last_frame(walk)->registers.sp < LARGE_FRAME_BYTES)
		return false;
	for (int reads = 0; reads < MAX_LIVE_READS && walk->missing; reads++)
		if (stack_copy_extend(walk->copy, walk->missing - SAVED_REGISTER_BYTES) &&
		    follow(walk))
			return true;
	return false;
}

/* Returns whether the stack is complete. If not, the frames end before the first guess. */
static bool finish(struct stack_walk *walk)
{
	if (follow(walk))
		return true;

	struct stack_walk certain = *walk;
	size_t count = walk->frames->list.count;

	if (walk->missing) {
		if (bridge_by_last_stack(walk))
			return true;
		walk->frames->list.count = count;
		*walk = certain;
		if (bridge_by_live_thread(walk))
			return true;
	} else if (!walk->rule.known && !walk->guesses && search_for_caller(walk)) {
		return true;
	}
	walk->frames->list.count = count;
	return false;
}

static void unwind_once(struct unwinder *unwinder, struct mappings *mappings,
			struct stack_copy *copy, struct stack_frames *frames)
{
	const __u64 *saved = copy->record->registers;
	struct stack_walk walk = {
		.unwinder = unwinder, .mappings = mappings, .copy = copy, .frames = frames};
	struct frame_registers innermost = {saved[SAVED_IP], saved[SAVED_SP],
					    saved[SAVED_FRAME_POINTER],
					    saved[SAVED_PLACE(DWARF_SECOND_POINTER)]};

	unwinder->finder.was_refused = false;
	frames->list.count = 0;
	frames->is_complete = false;
	if (!innermost.ip || !add_frame(&walk, innermost))
		return;
	/* A thread that is ending has no stack any more. */
	if (copy->record->call == CALL_EXIT && !copy->record->stack_bytes)
		frames->is_complete = true;
	else if (follow(&walk))
		deep_stacks_note(&unwinder->deep_stacks, copy->record, frames);
	else
		finish(&walk);
}

void unwind_stack(struct unwinder *unwinder, struct mappings *mappings, struct stack_copy *copy,
		  struct stack_frames *frames)
{
	unwind_once(unwinder, mappings, copy, frames);
	if (frames->is_complete || !frames->list.count)
		return;

	/* Another library may have taken the place of the one whose table led nowhere. */
	uint64_t address = frames->list.items[frames->list.count - 1].registers.ip;

	if (mappings_doubt(mappings, address, copy->record->base.time_ns))
		unwind_once(unwinder, mappings, copy, frames);
}
