#include "report/html/flame_data.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "report/html/deflated.h"
#include "report/html/flame_tree.h"

/* These limits keep a page small enough to mail and quick to draw. */
#define MOST_NODES 20000
#define MOST_CELLS 150000
#define MOST_PACKED_LETTERS 1200000
#define LONGEST_NAME 400

static json_t *name_to_json(const char *name)
{
	AUTO_FREE char *abridged = name ? text_abridged(name, LONGEST_NAME) : NULL;

	return json_text(abridged);
}

static json_t *function_to_json(const struct code_function *function)
{
	return json_pack("[o, o, o, i, s]", name_to_json(function->name),
			 name_to_json(function->object), name_to_json(function->file),
			 function->line, language_names[function->language]);
}

static void add_nodes(json_t *data, const struct flame_tree *tree, const struct code_paths *paths)
{
	json_t *functions = json_array(), *parents = json_array(), *callees = json_array();
	AUTO_FREE size_t *numbers = alloc_zeroed(paths->functions.count, sizeof(*numbers));

	array_each (node, &tree->nodes) {
		bool is_function = node > tree->nodes.items && node->function != FLAME_FOLDED;

		if (is_function && !numbers[node->function]) {
			json_array_append_new(
				functions,
				function_to_json(&paths->functions.items[node->function]));
			numbers[node->function] = json_array_size(functions);
		}
		json_array_append_new(parents, json_integer(node->parent));
		json_array_append_new(callees, is_function ? json_count(numbers[node->function] - 1)
							   : json_null());
	}
	json_object_set_new(data, "functions", functions);
	json_object_set_new(data, "parents", parents);
	json_object_set_new(data, "callees", callees);
}

/* Columns deflate better than rows. */
static void add_cells(json_t *data, const struct flame_tree *tree)
{
	json_t *nodes = json_array(), *parts = json_array(), *bins = json_array(),
	       *seconds = json_array();

	array_each (cell, &tree->cells) {
		json_array_append_new(nodes, json_integer(cell->node));
		json_array_append_new(parts, json_integer(cell->part));
		json_array_append_new(bins, json_integer(cell->bin));
		json_array_append_new(seconds, json_real(cell->seconds) ?: json_integer(0));
	}
	json_object_set_new(data, "nodes", nodes);
	json_object_set_new(data, "parts", parts);
	json_object_set_new(data, "bins", bins);
	json_object_set_new(data, "seconds", seconds);
}

json_t *flame_data_describe(const struct code_profile *code)
{
	if (code->absence)
		return NULL;
	for (size_t most_nodes = MOST_NODES;;) {
		CLEANUP(flame_tree_free)
		struct flame_tree tree = flame_tree_build(code, most_nodes, MOST_CELLS);
		AUTO_JSON json_t *data = json_object();

		add_nodes(data, &tree, &code->tree);
		add_cells(data, &tree);

		AUTO_FREE char *text =
			alloc_checked(json_dumps(data, JSON_COMPACT | JSON_REAL_PRECISION(4)));
		json_t *packed = deflated_text(text, strlen(text));

		if (json_string_length(packed) <= MOST_PACKED_LETTERS)
			return packed;
		json_decref(packed);
		most_nodes = MIN(most_nodes, tree.nodes.count) / 2;
	}
}
