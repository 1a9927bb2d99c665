/* Folded stacks, as flamegraph.pl reads them: `main;solve;dot 1500` is 1,500 microseconds. */
#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/id_table.h"
#include "base/text.h"
#include "base/text_index.h"
#include "base/units.h"
#include "formats/exporter.h"

/* Every line repeats its callers, so a small profile with deep paths could fill a disk. */
#define MAX_OUTPUT_BYTES (4 * GIB)

/* The call paths that read the same. Stack 0 is the parent of the outermost ones. */
struct folded_stack {
	int32_t parent, name;
	size_t bytes; /* of its names, each with a separator */
	double time_s;
};

struct folded_stacks {
	text_list names;
	ARRAY(struct folded_stack) stacks;
	struct id_table ids;
};

/* flamegraph.pl would take a number at the end of a name for a second count. */
static char *frame_name(const char *function)
{
	char *name = text_printable(*function ? function : UNKNOWN_FUNCTION, 0);
	char *space = strrchr(name, ' ');

	if (space && !space[1 + strspn(space + 1, "0123456789.")])
		*space = '_';
	for (char *separator = name; (separator = strchr(separator, ';'));)
		*separator = ':';
	return name;
}

/* Returns each function's index in `names`. */
static int32_t *name_functions(struct folded_stacks *folded, const struct code_paths *tree)
{
	AUTO_TEXT_INDEX struct text_index index = {0};
	int32_t *numbers = alloc_zeroed(tree->functions.count, sizeof(*numbers));

	for (size_t i = 0; i < tree->functions.count; i++) {
		AUTO_FREE char *name = frame_name(tree->functions.items[i].name);

		numbers[i] = text_index_add(&index, name);
		if (index.count > folded->names.count)
			text_list_add(&folded->names, name);
	}
	return numbers;
}

static int32_t obtain_stack(struct folded_stacks *folded, int32_t parent, int32_t name)
{
	uint64_t hash = hash_number(0, (uint64_t)parent << 32 | name);
	int32_t id = id_table_find(&folded->ids, hash);

	if (id)
		return id;
	array_push(&folded->stacks, {.parent = parent, .name = name});
	return id_table_add(&folded->ids, hash, folded->stacks.count - 1);
}

static void fold(struct folded_stacks *folded, const struct code_profile *code)
{
	const struct code_paths *tree = &code->tree;
	AUTO_FREE int32_t *names = name_functions(folded, tree);
	AUTO_FREE int32_t *stacks = alloc_zeroed(tree->paths.count, sizeof(*stacks));

	array_push(&folded->stacks, {0});
	for (size_t path = 0; path < tree->paths.count; path++) {
		int32_t parent = tree->paths.items[path].parent;

		stacks[path] = obtain_stack(folded, parent ? stacks[parent] : 0,
					    names[path_frame(tree, path)->function]);
	}
	array_each (time, &code->times)
		folded->stacks.items[stacks[time->path]].time_s += time->seconds;
}

/* Returns about the size of the output. */
static double measure(struct folded_stacks *folded)
{
	double bytes = 0;

	for (size_t id = 1; id < folded->stacks.count; id++) {
		struct folded_stack *stack = &folded->stacks.items[id];

		stack->bytes = folded->stacks.items[stack->parent].bytes +
			       strlen(folded->names.items[stack->name]) + 1;
		bytes += stack->time_s > 0 ? stack->bytes : 0;
	}
	return bytes;
}

static void folded_stacks_free(struct folded_stacks *folded)
{
	text_list_free(&folded->names);
	array_free(&folded->stacks);
	id_table_free(&folded->ids);
}

static void write_stack(const struct folded_stacks *folded, const struct folded_stack *stack,
			FILE *stream)
{
	const struct folded_stack *stacks = folded->stacks.items;
	AUTO_FREE char *line = alloc_zeroed(stack->bytes, 1);

	for (const struct folded_stack *frame = stack; frame != stacks;
	     frame = &stacks[frame->parent]) {
		size_t start = stacks[frame->parent].bytes;

		memcpy(line + start, folded->names.items[frame->name], frame->bytes - start - 1);
		line[frame->bytes - 1] = frame == stack ? '\0' : ';';
	}
	fprintf(stream, "%s %.0f\n", line, stack->time_s * 1e6);
}

static bool write_folded(struct span_tree *tree, bool with_calls, FILE *stream, struct error *error)
{
	CLEANUP(folded_stacks_free) struct folded_stacks folded = {0};

	(void)with_calls;
	fold(&folded, &tree->details.code);

	double bytes = measure(&folded);

	if (bytes > MAX_OUTPUT_BYTES) {
		error_set(error, "the folded stacks would take %s", BYTES_TEXT(bytes));
		return error_remedy(error, "Use --format pprof, which stores each name once.");
	}
	array_each (stack, &folded.stacks)
		if (stack->time_s > 0.5e-6 && !ferror(stream))
			write_stack(&folded, stack, stream);
	return true;
}

const struct exporter folded_exporter = {
	.name = "folded", .write = write_folded, .is_of_stacks = true};
