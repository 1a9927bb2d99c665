/* The nodes of the path tree, in pages. The least recently used pages are moved to the disk. */
#pragma once

#include <sys/queue.h>

#include "base/scratch.h"
#include "model/profile.h"

struct tree_node {
	struct profile_name row;
	uint64_t hash; /* of the whole path, from its root's */
	struct live_open_file *open_files;
	uint32_t first_child, next_sibling; /* of those named since the directory last moved */
	/* For the usage buffer: the head of each list, plus 1. */
	uint32_t unsaved_use, incoming_moves;
	uint32_t first_sample; /* no stack sample of it has a lower id; 0 if it has none */
	bool is_listed, is_unsaved, has_saved_uses;
};

/*
 * A pointer to a node, or to its text, stays valid until this many other nodes have been accessed.
 */
#define NODES_KEPT 32

/* It may not move. */
struct nodes {
	size_t count;
	ARRAY(struct page_place) places;
	TAILQ_HEAD(, node_page) by_use; /* of those in memory */
	size_t pages_in_memory, bytes_in_memory, max_bytes;
	struct scratch disk;
	off_t disk_bytes;
};

void nodes_init(struct nodes *nodes);
/* Ids count from 1. */
struct tree_node *nodes_get(struct nodes *nodes, uint32_t id);
/* Takes over the node's text, and returns its id. */
uint32_t nodes_add(struct nodes *nodes, struct tree_node node);
/* Limits the pages in memory, as long as the disk has room for the others. */
void nodes_limit(struct nodes *nodes, size_t bytes);
void nodes_free(struct nodes *nodes);
