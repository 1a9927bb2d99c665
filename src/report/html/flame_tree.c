#include "report/html/flame_tree.h"

#include <sys/param.h>

#include "base/hash.h"
#include "base/id_table.h"

/* A node of the whole tree. */
struct flame_call {
	struct flame_node node;
	double weight;
	size_t place; /* among all calls, the heaviest first */
};

struct flame_calls {
	ARRAY(struct flame_call) all;
	int32_t *of_path;
};

static void flame_calls_free(struct flame_calls *calls)
{
	array_free(&calls->all);
	free(calls->of_path);
}

static uint64_t hash_node(struct flame_node node)
{
	return hash_number(0, (uint64_t)node.parent << 32 | (uint32_t)node.function);
}

static void join_lines(struct flame_calls *calls, const struct code_paths *tree)
{
	CLEANUP(id_table_free) struct id_table known = {0};

	array_push(&calls->all, {0});
	calls->of_path = alloc_zeroed(tree->paths.count, sizeof(*calls->of_path));
	for (size_t path = 0; path < tree->paths.count; path++) {
		int32_t parent = tree->paths.items[path].parent;
		struct flame_node node = {parent ? calls->of_path[parent] : 0,
					  path_frame(tree, path)->function};
		int32_t id = id_table_find(&known, hash_node(node));

		if (!id) {
			id = id_table_add(&known, hash_node(node), calls->all.count);
			array_push(&calls->all, {.node = node});
		}
		calls->of_path[path] = id;
	}
}

/* Every bin weighs the same, so a serial phase keeps its detail beside one with 1,000 ranks. */
static void weigh(struct flame_calls *calls, const struct code_profile *code)
{
	double bin_s[UINT8_MAX + 1] = {0};

	array_each (time, &code->times)
		bin_s[time->bin] += time->seconds;
	array_each (time, &code->times)
		if (time->seconds > 0)
			calls->all.items[calls->of_path[time->path]].weight +=
				time->seconds / bin_s[time->bin];
	for (size_t id = calls->all.count - 1; id > 0; id--)
		calls->all.items[calls->all.items[id].node.parent].weight +=
			calls->all.items[id].weight;
}

/* A parent always comes before its children. */
static int compare_weights(const void *first, const void *second)
{
	const struct flame_call *a = *(const struct flame_call *const *)first,
				*b = *(const struct flame_call *const *)second;

	return ORDER(b->weight, a->weight) ?: ORDER(a, b);
}

/* Returns how many calls have any time. */
static size_t place_by_weight(struct flame_calls *calls)
{
	ARRAY(struct flame_call *) order = {0};
	size_t count = 0;

	array_each (call, &calls->all) {
		call->place = SIZE_MAX;
		if (call->weight > 0)
			array_push(&order, {call});
	}
	array_sort(&order, compare_weights);
	array_each (call, &order)
		(*call)->place = count++;
	array_free(&order);
	return count;
}

/* Returns each call's node. */
static int32_t *keep_calls(struct flame_tree *tree, const struct flame_calls *calls, size_t most)
{
	int32_t *nodes = alloc_zeroed(calls->all.count, sizeof(*nodes));
	AUTO_FREE int32_t *folded = alloc_zeroed(calls->all.count, sizeof(*folded));

	array_push(&tree->nodes, {0});
	for (size_t id = 1; id < calls->all.count; id++) {
		const struct flame_call *call = &calls->all.items[id];
		int32_t parent = call->node.parent;
		bool is_kept = call->place <= most;

		if (call->place == SIZE_MAX)
			continue;
		if (calls->all.items[parent].place > most) {
			nodes[id] = nodes[parent];
		} else if (!is_kept && folded[parent]) {
			nodes[id] = folded[parent];
		} else {
			nodes[id] = tree->nodes.count;
			folded[parent] = is_kept ? folded[parent] : nodes[id];
			array_push(&tree->nodes,
				   {nodes[parent], is_kept ? call->node.function : FLAME_FOLDED});
		}
	}
	return nodes;
}

/* Returns false as soon as there are too many. */
static bool add_cells(struct flame_tree *tree, const struct code_profile *code,
		      const int32_t *call_of_path, const int32_t *node_of_call, size_t most)
{
	CLEANUP(id_table_free) struct id_table known = {0};

	array_each (time, &code->times) {
		int32_t node = node_of_call[call_of_path[time->path]];
		uint64_t hash = hash_number(0, (uint64_t)node << 16 | time->bin << 8 | time->part);
		int32_t id = id_table_find(&known, hash);
		struct flame_cell *cell =
			id && tree->cells.items ? &tree->cells.items[id - 1] : NULL;

		if (!cell && tree->cells.count == most)
			return false;
		if (!cell) {
			cell = array_push(&tree->cells, {node, time->bin, time->part, 0});
			id_table_add(&known, hash, tree->cells.count);
		}
		cell->seconds += time->seconds;
	}
	return true;
}

static int compare_cells(const void *first, const void *second)
{
	const struct flame_cell *a = first, *b = second;

	return ORDER(a->node, b->node) ?: ORDER(a->part, b->part) ?: ORDER(a->bin, b->bin);
}

struct flame_tree flame_tree_build(const struct code_profile *code, size_t most_nodes,
				   size_t most_cells)
{
	CLEANUP(flame_calls_free) struct flame_calls calls = {0};
	struct flame_tree tree = {0};

	join_lines(&calls, &code->tree);
	weigh(&calls, code);

	size_t count = place_by_weight(&calls);

	for (size_t most = MIN(most_nodes, count);; most = most * 2 / 3) {
		AUTO_FREE int32_t *nodes = keep_calls(&tree, &calls, most);

		if (add_cells(&tree, code, calls.of_path, nodes, most ? most_cells : SIZE_MAX))
			break;
		flame_tree_free(&tree);
	}
	array_sort(&tree.cells, compare_cells);
	return tree;
}

void flame_tree_free(struct flame_tree *tree)
{
	array_free(&tree->nodes);
	array_free(&tree->cells);
}
