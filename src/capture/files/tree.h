/*
 * Every path that the job named, as a tree. An id is a row of the profile, and 0 is none. When the
 * tree is full, new names are folded: all in one directory share a node with an empty name.
 */
#pragma once

#include "capture/files/nodes.h"
#include "model/profile_writer.h"

struct path_tree {
	struct nodes nodes;
	ARRAY(uint32_t) unsaved;
	uint32_t *index; /* by hash: an id in the low bits, and some of its hash in the rest */
	size_t index_size, indexed;
	uint32_t id_mask;
	size_t max_names;
	size_t max_index_bytes;
	bool is_closed;	 /* to new names, for now */
	uint64_t folded; /* how often a name found no room */
	/* Called for each new node. */
	void (*notice)(uint32_t id, void *context);
	void *context;
};

/* Lasts until NODES_KEPT others have been asked for. */
static inline struct tree_node *tree_node(const struct path_tree *tree, uint32_t id)
{
	return nodes_get((struct nodes *)&tree->nodes, id);
}

static inline bool tree_is_folded(const struct path_tree *tree, uint32_t id)
{
	return tree_node(tree, id)->row.parent && !*tree_node(tree, id)->row.text;
}

/* The tree may not move. */
void tree_init(struct path_tree *tree, size_t max_names);
/* A name takes 5 to 10 bytes of the index. If that has to shrink, all later names are folded. */
void tree_limit(struct path_tree *tree, size_t page_bytes, size_t index_bytes);
/* The row, to be changed. */
struct profile_name *tree_edit(struct path_tree *tree, uint32_t id);
uint32_t tree_add_root(struct path_tree *tree, uint64_t hash);
/*
 * Adds the child if it is new. When the tree is full, returns one node that stands for all new
 * children.
 */
uint32_t tree_child(struct path_tree *tree, uint32_t parent, const char *name, size_t length);
/* Empties the list of children, and returns its first. Each is to be unlisted in turn. */
uint32_t tree_take_children(struct path_tree *tree, uint32_t parent);
/* Returns the next. */
uint32_t tree_unlist(struct path_tree *tree, uint32_t child);
bool tree_is_within(const struct path_tree *tree, uint32_t id, uint32_t ancestor);
void tree_save(struct path_tree *tree, struct profile_writer *writer);
void tree_free(struct path_tree *tree);
