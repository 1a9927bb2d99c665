#include "capture/stacks/call_nodes.h"

#include "base/hash.h"
#include "model/call_tree_writer.h"

/* The cache takes 1.5 MiB. */
#define MAX_CACHED_NODES 90000
/* A function that calls itself is stored to this depth. More would add only to the size. */
#define MAX_REPEATS 64
/* Of a longer path, both ends are stored, with a cut between them. */
#define MAX_PATH_END 1024

static int32_t obtain_child(struct call_nodes *nodes, int32_t parent, int32_t location)
{
	uint64_t key = hash_number(0, (uint64_t)parent << 32 | (uint32_t)location);
	int32_t id = id_table_find(&nodes->ids, key);

	if (id)
		return id;
	profile_put_node(nodes->writer, ++nodes->last_id, &(struct profile_node){parent, location});
	nodes->stored++;
	return id_table_add(&nodes->ids, key, nodes->last_id);
}

int32_t call_nodes_obtain(struct call_nodes *nodes, const location_list *path)
{
	size_t repeats = 0, depth = 0;
	int32_t node = 0;

	if (nodes->ids.count > MAX_CACHED_NODES)
		id_table_free(&nodes->ids);
	for (size_t left = path->count; left; left--) {
		int32_t location = path->items[left - 1];

		repeats = left < path->count && location == path->items[left] ? repeats + 1 : 0;
		if (repeats >= MAX_REPEATS)
			continue;
		if (depth++ == MAX_PATH_END && left > MAX_PATH_END) {
			location = LOCATION_CUT;
			left = MAX_PATH_END;
		}
		node = obtain_child(nodes, node, location);
	}
	return node;
}

void call_nodes_prune(struct call_nodes *nodes)
{
	nodes->stored = profile_prune_nodes(nodes->writer);
	id_table_free(&nodes->ids);
}

void call_nodes_free(struct call_nodes *nodes)
{
	id_table_free(&nodes->ids);
}
