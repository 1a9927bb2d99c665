#include "capture/stacks/stacks.h"

#include <string.h>

#include "capture/stacks/objects.h"

#ifdef __x86_64__
#define SAVED_FRAME_POINTER 4
#define SAVED_LINK(registers) 0
#else
#define SAVED_FRAME_POINTER 29
#define SAVED_LINK(registers) ((registers)[30])
#endif

/* The bits above hold arm64's pointer signature. */
#define ADDRESS_MASK ((1ULL << 48) - 1)
#define MAX_FRAME_DEPTH 64
#define MAX_CHAIN 8
#define CACHED_RULES 4096
/* Each takes 200 bytes. */
#define MAX_STACKS 32768

struct chain {
	struct chain_frame {
		const struct code_object *object;
		const char *symbol;
	} links[MAX_CHAIN];
};

struct known_stack {
	struct chain chain;
	int32_t id;
};

struct cached_rule {
	const struct code_object *object;
	uint64_t offset;
	struct frame_rule rule;
	enum role role;
};

struct stacks {
	struct profile_writer *writer;
	struct mapping_finder finder;
	struct objects objects;
	struct map known;
	ARRAY(bool) has_fixed_code; /* by id, from 1 */
	struct cached_rule rules[CACHED_RULES];
};

struct cursor {
	uint64_t ip, sp, frame_pointer, link;
};

struct stacks *stacks_new(struct profile_writer *writer, const struct libraries *libraries,
			  struct cpu_limit *cpu_limit)
{
	struct stacks *stacks = alloc_zeroed(1, sizeof(*stacks));

	stacks->writer = writer;
	stacks->finder.cpu_limit = cpu_limit;
	objects_init(&stacks->objects, writer, libraries, cpu_limit);
	stacks->known = MAP_OF(struct known_stack, chain);
	return stacks;
}

void stacks_allow_queries(struct stacks *stacks)
{
	stacks->finder.may_query = true;
}

void stacks_limit_tables(struct stacks *stacks, size_t bytes)
{
	objects_limit_tables(&stacks->objects, bytes);
}

void stacks_free(struct stacks *stacks)
{
	if (!stacks)
		return;
	objects_free(&stacks->objects);
	map_clear(&stacks->known);
	array_free(&stacks->has_fixed_code);
	free(stacks);
}

static const struct cached_rule *rule_at(struct stacks *stacks, pid_t pid, struct mapping *mapping,
					 uint64_t address)
{
	const struct code_object *object = mapping->object;
	uint64_t offset = address - mapping->start + mapping->file_offset;
	struct cached_rule *cached = &stacks->rules[(offset + object->id * 1031) % CACHED_RULES];

	if (cached->object == object && cached->offset == offset)
		return cached;

	enum object_state state = objects_prepare(&stacks->objects, pid, mapping);

	stacks->finder.was_refused |= state == OBJECT_REFUSED;
	*cached = (struct cached_rule){
		state == OBJECT_READY ? object : NULL, offset, {0}, object->role};
	if (object_binary(object))
		cached->rule = binary_rule(object_binary(object), offset);
	if (cached->rule.symbol)
		cached->role = libraries_symbol_role(cached->rule.symbol);
	return cached;
}

static bool read_word(const struct stack_record *record, uint64_t address, uint64_t *word)
{
	uint64_t offset = address - record->registers[SAVED_SP];

	if (offset >= record->stack_bytes || record->stack_bytes - offset < sizeof(*word))
		return false;
	memcpy(word, record->stack + offset, sizeof(*word));
	return true;
}

static bool step_out(struct cursor *cursor, const struct frame_rule *rule,
		     const struct stack_record *record)
{
	uint64_t base =
		(rule->from_frame_pointer ? cursor->frame_pointer : cursor->sp) + rule->base_offset;
	uint64_t caller = cursor->link;

	if (!rule->known || base < cursor->sp ||
	    (rule->return_is_saved && !read_word(record, base + rule->return_offset, &caller)))
		return false;
	/* In an epilogue the slot is below the stack pointer, and the register is back already. */
	if (rule->frame_pointer_is_saved)
		read_word(record, base + rule->frame_pointer_offset, &cursor->frame_pointer);
	/* A return address is after the call, perhaps in the next function. */
	*cursor = (struct cursor){(caller & ADDRESS_MASK) - 1, base, cursor->frame_pointer, 0};
	return caller != 0;
}

/* Frames beyond such a frame cannot change how the time is classified. */
static bool is_last_needed(const struct code_object *object, const struct cached_rule *rule)
{
	const char *symbol = rule->rule.symbol;

	if (symbol)
		return rule->role != ROLE_MPI && strstr(symbol, "MPI_");
	return object_is_plain_program(object);
}

static int unwind(struct stacks *stacks, struct mappings *mappings,
		  const struct stack_record *record, struct chain *chain)
{
	const __u64 *saved = record->registers;
	struct cursor cursor = {saved[SAVED_IP], saved[SAVED_SP], saved[SAVED_FRAME_POINTER],
				SAVED_LINK(saved)};
	enum role last_role = ROLE_COUNT;
	int length = 0;

	for (int depth = 0; depth < MAX_FRAME_DEPTH; depth++) {
		struct code_address code = {record->base.who.tid, cursor.ip, record->base.time_ns,
					    record->base.type == RECORD_WAIT};
		struct mapping *mapping = mappings_locate(mappings, &stacks->finder, &code);

		if (!mapping)
			break;
		mapping->object = mapping->object ?: objects_obtain(&stacks->objects, mapping);
		if (!mapping->object) {
			stacks->finder.was_refused = true;
			break;
		}

		const struct code_object *object = mapping->object;
		const struct cached_rule *rule = rule_at(stacks, code.pid, mapping, cursor.ip);

		/* Of a longer chain, the two ends are the most informative. */
		if (!length || chain->links[length - 1].object != object ||
		    rule->role != last_role) {
			if (length == MAX_CHAIN)
				memmove(&chain->links[2], &chain->links[3],
					(--length - 2) * sizeof(struct chain_frame));
			chain->links[length++] = (struct chain_frame){object, NULL};
		}
		if (rule->rule.symbol)
			chain->links[length - 1].symbol = rule->rule.symbol;
		last_role = rule->role;
		if (is_last_needed(object, rule) || !step_out(&cursor, &rule->rule, record))
			break;
	}
	return length;
}

int32_t stacks_identify(struct stacks *stacks, struct mappings *mappings,
			const struct stack_record *record)
{
	struct chain chain = {0};

	stacks->finder.was_refused = false;

	int length = unwind(stacks, mappings, record, &chain);

	if (!length && *record->object) {
		AUTO_FREE char *name = alloc_copy(record->object, sizeof(record->object));

		chain.links[0].object =
			objects_obtain(&stacks->objects, &(struct mapping){.path = name});
		length = chain.links[0].object != NULL;
		stacks->finder.was_refused = !length;
	}
	/* The frame that would classify the time may be among those that were skipped. */
	if (stacks->finder.was_refused && record->base.type == RECORD_SAMPLE)
		return STACK_SKIPPED;
	if (!length)
		return 0;
	if (stacks->known.count >= MAX_STACKS && !map_find(&stacks->known, &chain))
		return STACK_SKIPPED;

	struct known_stack *stack = map_obtain(&stacks->known, &chain);

	if (stack->id)
		return stack->id;
	stack->id = stacks->known.count;
	array_push(&stacks->has_fixed_code, {!chain.links[0].object->adapts_to_cpu});
	for (int depth = 0; depth < length; depth++)
		profile_put_frame(stacks->writer,
				  &(struct profile_frame){stack->id, chain.links[depth].object->id,
							  (char *)chain.links[depth].symbol},
				  depth);
	return stack->id;
}

bool stacks_is_in_fixed_code(const struct stacks *stacks, int32_t id)
{
	return id > 0 && stacks->has_fixed_code.items[id - 1];
}
