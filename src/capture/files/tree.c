#include "capture/files/tree.h"

#include <string.h>
#include <sys/param.h>

#include "base/hash.h"

#define FIRST_INDEX_SIZE 1024
/* The index grows at the first load factor. Rows for folded names may fill it to the second. */
#define USUAL_LOAD 0.8
#define HIGHEST_LOAD 0.9

void tree_init(struct path_tree *tree, size_t max_names)
{
	*tree = (struct path_tree){.max_names = max_names, .max_index_bytes = SIZE_MAX};
	nodes_init(&tree->nodes);
}

struct profile_name *tree_edit(struct path_tree *tree, uint32_t id)
{
	struct tree_node *node = tree_node(tree, id);

	if (!node->is_unsaved)
		array_push(&tree->unsaved, {id});
	node->is_unsaved = true;
	return &node->row;
}

static size_t first_slot(const struct path_tree *tree, uint64_t hash)
{
	return (hash >> 32) * tree->index_size >> 32;
}

static size_t next_slot(const struct path_tree *tree, size_t slot)
{
	return slot + 1 < tree->index_size ? slot + 1 : 0;
}

/* Comparing hash bits first avoids most accesses to a node, which may be on the disk. */
static uint32_t find(const struct path_tree *tree, uint64_t hash, uint32_t parent, const char *name,
		     size_t length)
{
	for (size_t at = first_slot(tree, hash); tree->index[at]; at = next_slot(tree, at)) {
		if ((tree->index[at] ^ (uint32_t)hash) & ~tree->id_mask)
			continue;

		uint32_t id = tree->index[at] & tree->id_mask;
		const struct tree_node *node = tree_node(tree, id);

		if (node->hash == hash && node->row.parent == parent &&
		    !strncmp(node->row.text, name, length) && !node->row.text[length])
			return id;
	}
	return 0;
}

static void enter(struct path_tree *tree, uint32_t id)
{
	uint64_t hash = tree_node(tree, id)->hash;
	size_t at = first_slot(tree, hash);

	while (tree->index[at])
		at = next_slot(tree, at);
	tree->index[at] = ((uint32_t)hash & ~tree->id_mask) | id;
	tree->indexed++;
}

/* If not all names fit, it indexes the first ones, and leaves room for the rows of folded names. */
static void build_index(struct path_tree *tree, size_t size)
{
	size_t count = tree->nodes.count < size * USUAL_LOAD ? tree->nodes.count : size / 2;

	free(tree->index);
	tree->index = alloc_zeroed(size, sizeof(*tree->index));
	tree->index_size = size;
	tree->indexed = 0;
	while (tree->id_mask < tree->nodes.count - count + size)
		tree->id_mask = tree->id_mask << 1 | 1;
	for (size_t id = 1; id <= count; id++)
		enter(tree, id);
}

void tree_limit(struct path_tree *tree, size_t page_bytes, size_t index_bytes)
{
	size_t size = MAX(index_bytes / sizeof(*tree->index), FIRST_INDEX_SIZE);

	tree->max_index_bytes = index_bytes;
	nodes_limit(&tree->nodes, page_bytes);
	if (tree->index_size <= 2 * size)
		return;
	/* A name that was forgotten would get a second row. */
	if (tree->nodes.count >= size * USUAL_LOAD)
		tree->max_names = 0;
	build_index(tree, size);
}

/* The size that the index may have next. */
static size_t grown_size(const struct path_tree *tree)
{
	size_t for_all_names = tree->max_names / USUAL_LOAD + FIRST_INDEX_SIZE;

	return MIN(MIN(tree->index_size * 2, for_all_names),
		   tree->max_index_bytes / sizeof(*tree->index));
}

/* Without a disk, the node pages stay in memory and use up the space for a larger index. */
static bool has_room(const struct path_tree *tree)
{
	const struct nodes *nodes = &tree->nodes;

	return !tree->is_closed && nodes->count < tree->max_names &&
	       (!nodes->disk.has_failed || nodes->bytes_in_memory < tree->max_index_bytes) &&
	       (tree->indexed < tree->index_size * USUAL_LOAD ||
		grown_size(tree) > tree->index_size + tree->index_size / 6);
}

static uint32_t add(struct path_tree *tree, uint64_t hash, uint32_t parent, const char *name,
		    size_t length)
{
	if (length && tree->indexed >= tree->index_size * USUAL_LOAD)
		build_index(tree, grown_size(tree));
	else if (tree->indexed >= tree->index_size * HIGHEST_LOAD)
		build_index(tree, tree->index_size * 3 / 2 ?: FIRST_INDEX_SIZE);

	uint32_t id = nodes_add(
		&tree->nodes,
		(struct tree_node){.row = {.parent = parent, .text = alloc_copy(name, length)},
				   .hash = hash});

	enter(tree, id);
	tree_edit(tree, id);
	if (tree->notice)
		tree->notice(id, tree->context);
	return id;
}

uint32_t tree_add_root(struct path_tree *tree, uint64_t hash)
{
	return add(tree, hash, 0, "", 0);
}

static uint32_t list(struct path_tree *tree, uint32_t id)
{
	struct tree_node *node = tree_node(tree, id), *parent = tree_node(tree, node->row.parent);

	if (!node->is_listed) {
		node->next_sibling = parent->first_child;
		parent->first_child = id;
	}
	node->is_listed = true;
	return id;
}

uint32_t tree_take_children(struct path_tree *tree, uint32_t parent)
{
	uint32_t first = tree_node(tree, parent)->first_child;

	tree_node(tree, parent)->first_child = 0;
	return first;
}

uint32_t tree_unlist(struct path_tree *tree, uint32_t child)
{
	tree_node(tree, child)->is_listed = false;
	return tree_node(tree, child)->next_sibling;
}

bool tree_is_within(const struct path_tree *tree, uint32_t id, uint32_t ancestor)
{
	while (id > ancestor)
		id = tree_node(tree, id)->row.parent;
	return id == ancestor;
}

uint32_t tree_child(struct path_tree *tree, uint32_t parent, const char *name, size_t length)
{
	if (tree_is_folded(tree, parent))
		return parent;

	uint64_t hash = hash_name(tree_node(tree, parent)->hash, name, length);
	uint32_t found = find(tree, hash, parent, name, length);

	if (found)
		return list(tree, found);
	if (!length || has_room(tree))
		return list(tree, add(tree, hash, parent, name, length));
	tree->folded++;
	return tree_child(tree, parent, "", 0);
}

void tree_save(struct path_tree *tree, struct profile_writer *writer)
{
	array_each (id, &tree->unsaved) {
		profile_put_name(writer, *id, &tree_node(tree, *id)->row);
		tree_node(tree, *id)->is_unsaved = false;
	}
	tree->unsaved.count = 0;
}

void tree_free(struct path_tree *tree)
{
	nodes_free(&tree->nodes);
	array_free(&tree->unsaved);
	free(TAKE(tree->index));
}
