/* Stores the call paths of a merge's inputs, each once, and only those that something refers to. */
#pragma once

#include "base/id_table.h"
#include "model/profile_writer.h"

/* What the merged profile has so far, by the hash of each row's content. */
struct merged_paths {
	struct profile_writer *writer;
	uint64_t seed;
	struct id_table sources, functions, locations, nodes;
};

/* One input's part in them. The hashes are by the input's own ids. */
struct input_paths {
	struct merged_paths *merged;
	const struct call_tree *tree;
	const int32_t *objects; /* the merged ids */
	uint64_t *sources, *functions, *locations, *nodes;
};

void merged_paths_init(struct merged_paths *merged, struct profile_writer *writer);
void merged_paths_free(struct merged_paths *merged);

/* The arguments must outlive the result. */
struct input_paths input_paths_open(struct merged_paths *merged, const struct call_tree *tree,
				    const int32_t *objects);
/* At most this many nodes would be added for those samples. */
size_t input_paths_count_new(const struct input_paths *paths,
			     const struct profile_stack_sample *samples, size_t count);
/* Each stores the row and what it refers to, unless they are there, and returns the merged id. */
int32_t input_paths_node(const struct input_paths *paths, int32_t node);
int32_t input_paths_location(const struct input_paths *paths, int32_t location);
void input_paths_close(struct input_paths *paths);
