/* The call tree of a flame graph: by function instead of by line, and of bounded size. */
#pragma once

#include "analysis/code/code_profile.h"

/* The function of a node that stands for all of its parent's callees that did not fit. */
#define FLAME_FOLDED (-1)

/* Node 0 is the root, which has no function. A parent comes before its children. */
struct flame_node {
	int32_t parent, function;
};

/* The time during which a node was the innermost frame. */
struct flame_cell {
	int32_t node;
	uint8_t bin, part;
	double seconds;
};

struct flame_tree {
	ARRAY(struct flame_node) nodes;
	ARRAY(struct flame_cell) cells; /* by node, then part, then bin */
};

/*
 * Keeps up to `most_nodes` of the widest calls, and fewer if they would have over `most_cells`.
 * The time of the others goes to folded nodes, so every total stays exact.
 */
struct flame_tree flame_tree_build(const struct code_profile *code, size_t most_nodes,
				   size_t most_cells);
void flame_tree_free(struct flame_tree *tree);
