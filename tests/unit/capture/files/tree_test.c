#include "unit.h"

#include <string.h>

#include "capture/files/tree.h"

#define FOLDERS 50
#define NAMES 400
#define STEPS 60000

static uint32_t child_numbered(struct path_tree *tree, uint32_t parent, int number)
{
	AUTO_FREE char *name = alloc_printf("%0*d", 1 + number % 70, number);
	uint32_t id = tree_child(tree, parent, name, strlen(name));

	if (!tree_is_folded(tree, id)) {
		assert_string_equal(tree_node(tree, id)->row.text, name);
		assert_int_equal(tree_node(tree, id)->row.parent, parent);
	}
	return id;
}

/* Returns how often a name was folded. A name must never have two rows, nor lose an edit. */
static uint64_t name_at_random(struct path_tree *tree, size_t later_index_bytes)
{
	AUTO_FREE uint32_t *ids = alloc_zeroed(FOLDERS * NAMES, sizeof(*ids));
	AUTO_FREE uint64_t *visits = alloc_zeroed(FOLDERS * NAMES, sizeof(*visits));
	uint32_t root = tree_add_root(tree, 1);
	struct seed seed = {{7}};

	for (int step = 0; step < STEPS; step++) {
		int which = random_below(&seed, FOLDERS * NAMES);
		uint32_t id =
			child_numbered(tree, child_numbered(tree, root, which / NAMES), which);

		if (step == STEPS / 2)
			tree_limit(tree, 0, later_index_bytes);
		if (tree_is_folded(tree, id))
			continue;
		ids[which] = ids[which] ?: id;
		assert_int_equal(id, ids[which]);
		assert_int_equal(tree_edit(tree, id)->identity++, visits[which]++);
	}
	return tree->folded;
}

TEST(names_come_back_from_the_disk_as_they_were)
{
	CLEANUP(tree_free) struct path_tree tree;

	tree_init(&tree, 1000000);
	tree_limit(&tree, 0, 1 << 20);
	assert_int_equal(name_at_random(&tree, 1 << 20), 0);
	assert_true(tree.nodes.bytes_in_memory < 200000);
}

TEST(an_index_that_must_shrink_folds_what_it_forgets)
{
	CLEANUP(tree_free) struct path_tree tree;

	tree_init(&tree, 1000000);
	assert_true(name_at_random(&tree, 8192) > STEPS / 4);
	assert_true(tree.index_size * sizeof(*tree.index) <= 2 * 8192);
}

TEST(without_a_disk_names_are_folded_at_the_limit)
{
	CLEANUP(tree_free) struct path_tree tree;

	tree_init(&tree, 1000000);
	tree.nodes.disk.has_failed = true;
	tree_limit(&tree, 0, 1 << 20);
	assert_true(name_at_random(&tree, 1 << 20) > 0);
	assert_between(tree.nodes.bytes_in_memory, 1 << 20, 1.02 * (1 << 20));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_come_back_from_the_disk_as_they_were),
		cmocka_unit_test(an_index_that_must_shrink_folds_what_it_forgets),
		cmocka_unit_test(without_a_disk_names_are_folded_at_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
