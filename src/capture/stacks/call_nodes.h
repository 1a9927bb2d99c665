/* Stores call paths as a tree, so that paths share their outer frames. */
#pragma once

#include "base/id_table.h"
#include "model/profile_writer.h"

typedef ARRAY(int32_t) location_list; /* innermost first */

struct call_nodes {
	struct profile_writer *writer;
	struct id_table ids; /* only a cache: a path that it lacks is stored again */
	int32_t last_id;
	int64_t stored;
};

/* Returns the innermost node of the path, or 0 if that is empty. */
int32_t call_nodes_obtain(struct call_nodes *nodes, const location_list *path);
/* Deletes those that no stored sample or position leads to. */
void call_nodes_prune(struct call_nodes *nodes);
void call_nodes_free(struct call_nodes *nodes);
