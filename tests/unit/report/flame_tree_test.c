#include "report/html/flame_tree.h"

#include "unit.h"

#define FUNCTIONS 6
#define BINS 8

static struct code_profile new_code(void)
{
	struct code_profile code = {0};

	for (int32_t function = 0; function < FUNCTIONS; function++)
		array_push(&code.tree.functions, {0});
	/* Frames N and FUNCTIONS + N are two lines of function N. */
	for (int32_t frame = 0; frame < 2 * FUNCTIONS; frame++)
		array_push(&code.tree.frames, {.function = frame % FUNCTIONS, .line = frame});
	array_push(&code.tree.paths, {0});
	return code;
}

static int32_t add_path(struct code_profile *code, int32_t parent, int32_t frame)
{
	array_push(&code->tree.paths, {.parent = parent, .frame = frame});
	return code->tree.paths.count - 1;
}

static int32_t find_child(const struct flame_tree *tree, int32_t parent, int32_t function)
{
	for (size_t id = parent + 1; id < tree->nodes.count; id++)
		if (tree->nodes.items[id].parent == parent &&
		    tree->nodes.items[id].function == function)
			return id;
	return 0;
}

/* The node that a reader of the graph would take for the path. */
static int32_t follow(const struct flame_tree *tree, const struct code_paths *paths, int32_t path)
{
	int32_t functions[1000], depth = 0, node = 0;

	do
		functions[depth++] = path_frame(paths, path)->function;
	while ((path = paths->paths.items[path].parent));
	while (depth--) {
		int32_t child = find_child(tree, node, functions[depth]);

		if (!child)
			return find_child(tree, node, FLAME_FOLDED);
		node = child;
	}
	return node;
}

TEST(every_time_is_in_its_own_call_or_in_the_fold_below_the_last_that_was_kept)
{
	struct seed seed = {{1, 8, 2}};

	for (int round = 0; round < 200; round++) {
		CLEANUP(code_profile_free) struct code_profile code = new_code();
		size_t most_nodes = random_below(&seed, 150);
		size_t most_cells = BINS + random_below(&seed, 400), kept = 0;

		for (int i = 0; i < 200; i++)
			add_path(&code, random_below(&seed, code.tree.paths.count),
				 1 + random_below(&seed, 2 * FUNCTIONS - 1));
		for (int i = 0; i < 500; i++)
			array_push(&code.times, {.path = random_below(&seed, code.tree.paths.count),
						 .seconds = 1 + random_below(&seed, 100),
						 .bin = random_below(&seed, BINS)});

		CLEANUP(flame_tree_free)
		struct flame_tree tree = flame_tree_build(&code, most_nodes, most_cells);
		AUTO_FREE double *left_s = alloc_zeroed(tree.nodes.count * BINS, sizeof(double));

		array_each (cell, &tree.cells)
			left_s[cell->node * BINS + cell->bin] += cell->seconds;
		array_each (time, &code.times)
			left_s[follow(&tree, &code.tree, time->path) * BINS + time->bin] -=
				time->seconds;
		for (size_t i = 0; i < tree.nodes.count * BINS; i++)
			assert_between(left_s[i], 0, 0);
		array_each (node, &tree.nodes)
			kept += node->function != FLAME_FOLDED;
		assert_in_range(kept, 1, most_nodes + 1);
		assert_in_range(tree.cells.count, 1, most_cells);
	}
}

TEST(a_serial_phase_keeps_its_calls_beside_one_with_many_ranks)
{
	CLEANUP(code_profile_free) struct code_profile code = new_code();

	for (int32_t function = 1; function <= 3; function++)
		array_push(&code.times, {.path = add_path(&code, 0, function), .seconds = 1000});
	array_push(&code.times, {.path = add_path(&code, 0, 4), .seconds = 1, .bin = 1});

	CLEANUP(flame_tree_free) struct flame_tree tree = flame_tree_build(&code, 2, SIZE_MAX);

	assert_true(find_child(&tree, 0, 4));
	assert_true(find_child(&tree, 0, FLAME_FOLDED));
}

TEST(a_very_deep_stack_is_cut_and_keeps_its_time)
{
	CLEANUP(code_profile_free) struct code_profile code = new_code();
	int32_t path = 0;

	while (path < 200000)
		path = add_path(&code, path, 1 + path % 2);
	array_push(&code.times, {.path = path, .seconds = 3});

	CLEANUP(flame_tree_free) struct flame_tree tree = flame_tree_build(&code, 100, SIZE_MAX);

	assert_int_equal(tree.nodes.count, 102);
	assert_int_equal(tree.cells.count, 1);
	assert_int_equal(tree.nodes.items[tree.cells.items->node].function, FLAME_FOLDED);
	assert_between(tree.cells.items->seconds, 3, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			every_time_is_in_its_own_call_or_in_the_fold_below_the_last_that_was_kept),
		cmocka_unit_test(a_serial_phase_keeps_its_calls_beside_one_with_many_ranks),
		cmocka_unit_test(a_very_deep_stack_is_cut_and_keeps_its_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
