#include "capture/stacks/r/contexts.h"

#include <setjmp.h>
#include <string.h>
#include <sys/param.h>

#define MAX_CONTEXTS 128
#define MAX_STACK_ITEMS 4096
/* The bytecode's stack has 3.2 or 4.8 MB. */
#define MAX_BYTECODE_STACK_BYTES (16 << 20)
#define CONTEXT_OF_FUNCTION 4
#define MAX_CONTEXT_KIND 127

const char *const r_variable_names[R_VARIABLE_COUNT] = {
	[R_VARIABLE_CONTEXT] = "R_GlobalContext",
	[R_VARIABLE_PROTECTED] = "R_PPStack",
	[R_VARIABLE_STACK_TOP] = "R_BCNodeStackTop",
	[R_VARIABLE_STACK_END] = "R_BCNodeStackEnd",
	[R_VARIABLE_GLOBAL_ENVIRONMENT] = "R_GlobalEnv",
	[R_VARIABLE_BASE_NAMESPACE] = "R_BaseNamespace",
};

/* The start of RCNTXT in Defn.h. */
struct r_context {
	uint64_t next;
	uint32_t kind;
	sigjmp_buf jump;
	int32_t protected_count, depth;
	uint64_t arguments, function, caller, call, environment;
	uint64_t unused[11];
	/* `nodestack` is the first until R 4.3, then the second. The other points no higher. */
	uint64_t stack_marks[2];
};

/* R_bcstack_t. An item that points to an object has the tag 0. */
struct r_stack_item {
	int32_t tag, flags;
	uint64_t object;
};

/* Both are copied first and in one go, since they change within microseconds. */
struct r_snapshot {
	struct r_context contexts[MAX_CONTEXTS];
	struct r_stack_item items[MAX_STACK_ITEMS];
	size_t context_count, item_count;
	uint64_t first_item, stack_end;
};

static uint64_t stack_base_of(const struct r_snapshot *snapshot, const struct r_context *context)
{
	uint64_t base = 0;

	for (size_t i = 0; i < COUNT_OF(context->stack_marks); i++)
		if (snapshot->stack_end - context->stack_marks[i] < MAX_BYTECODE_STACK_BYTES)
			base = MAX(base, context->stack_marks[i]);
	return base;
}

static bool take_snapshot(struct r_heap *heap, const uint64_t *variables,
			  struct r_snapshot *snapshot)
{
	uint64_t top = r_read_pointer(heap, variables[R_VARIABLE_STACK_TOP]);
	uint64_t address = r_read_pointer(heap, variables[R_VARIABLE_CONTEXT]);
	struct r_context *context;

	snapshot->context_count = snapshot->item_count = 0;
	do {
		context = &snapshot->contexts[snapshot->context_count++];
		if (!r_read(heap, address, context, sizeof(*context)) ||
		    context->kind > MAX_CONTEXT_KIND)
			return false;
		address = context->next;
	} while (address && snapshot->context_count < MAX_CONTEXTS);
	/* The outermost context is the top level's. */
	if (!address && context->kind)
		return false;
	snapshot->stack_end = r_read_pointer(heap, variables[R_VARIABLE_STACK_END]);

	uint64_t base = stack_base_of(snapshot, context);
	size_t count = base && base < top ? (top - base) / sizeof(*snapshot->items) : 0;

	count = MIN(count, MAX_STACK_ITEMS);
	snapshot->first_item = top - count * sizeof(*snapshot->items);
	if (r_read(heap, snapshot->first_item, snapshot->items, count * sizeof(*snapshot->items)))
		snapshot->item_count = count;
	return true;
}

/* source() gives eval() each statement as a vector of one expression. */
static uint64_t evaluated_statement(struct r_heap *heap, uint64_t arguments)
{
	struct r_object pair, code;

	if (r_read_object(heap, arguments, &pair) != R_PAIR)
		return 0;

	enum r_type type = r_read_object(heap, pair.car, &code);

	return type == R_EXPRESSIONS && code.length == 1 ? code.first_item : pair.car;
}

static void add_frame(struct r_heap *heap, const struct r_context *context, uint64_t stack_base,
		      r_frame_list *frames)
{
	struct r_frame frame = {.environment = context->environment, .stack_base = stack_base};
	struct r_object function;

	if (!(context->kind & CONTEXT_OF_FUNCTION))
		return;

	enum r_type type = r_read_object(heap, context->function, &function);

	if (type == R_CLOSURE) {
		frame.closure = context->function;
		frame.call = context->call;
	} else if (type == R_BUILTIN) {
		frame.statement = evaluated_statement(heap, context->arguments);
	} else {
		return;
	}
	array_push(frames, frame);
}

/* STARTFOR pushes an integer, the sequence, the variable's binding, and a raw vector. */
static uint64_t loop_variable(struct r_heap *heap, const struct r_stack_item *items)
{
	struct r_object state, binding;

	return items[0].tag == R_INTEGERS && !items[2].tag && !items[3].tag &&
			       r_read_object(heap, items[3].object, &state) == R_RAW &&
			       r_read_object(heap, items[2].object, &binding) == R_PAIR
		       ? binding.tag
		       : 0;
}

static void add_loop(struct r_heap *heap, const struct r_stack_item *items, uint64_t address,
		     r_frame_list *frames)
{
	uint64_t variable = loop_variable(heap, items);
	size_t first = 0;

	while (first < frames->count && frames->items[first].stack_base > address)
		first++;
	for (size_t i = first; variable && i < frames->count; i++) {
		struct r_frame *frame = &frames->items[i];

		if (r_find_binding(heap, frame->environment, variable) != items[2].object)
			continue;
		if (frame->loop_count < MAX_R_NESTING)
			frame->loop_variables[frame->loop_count++] = variable;
		/* Those between only evaluate the loop as their argument, as system.time does. */
		memmove(frames->items + first, frame, (frames->count - i) * sizeof(*frame));
		frames->count -= i - first;
		return;
	}
}

bool r_read_frames(struct r_heap *heap, const uint64_t *variables, r_frame_list *frames)
{
	AUTO_FREE struct r_snapshot *snapshot = alloc_resize(NULL, 1, sizeof(*snapshot));

	frames->count = 0;
	if (!take_snapshot(heap, variables, snapshot))
		return false;
	for (size_t i = 0; i < snapshot->context_count; i++)
		add_frame(heap, &snapshot->contexts[i],
			  stack_base_of(snapshot, &snapshot->contexts[i]), frames);

	/* The first thing that the read-eval-print loop protects is its statement. */
	struct r_frame top_level = {
		.statement =
			r_read_pointer(heap, r_read_pointer(heap, variables[R_VARIABLE_PROTECTED])),
		.environment = r_read_pointer(heap, variables[R_VARIABLE_GLOBAL_ENVIRONMENT])};

	if (snapshot->context_count < MAX_CONTEXTS)
		array_push(frames, top_level);
	for (size_t i = 0; i + 3 < snapshot->item_count; i++)
		add_loop(heap, &snapshot->items[i],
			 snapshot->first_item + i * sizeof(*snapshot->items), frames);
	return true;
}
