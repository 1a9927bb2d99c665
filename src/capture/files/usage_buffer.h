/*
 * Buffers file usage by path and process on its way into the profile. Only a little is kept in
 * memory.
 */
#pragma once

#include "capture/files/tree.h"

struct buffered_usage {
	struct profile_use key;
	uint32_t older; /* the name's entry before this one, plus 1 */
	struct usage usage;
};

/* Saved rows that now belong to another name. A file may move often between two saves. */
struct buffered_move {
	uint32_t from, to;
	uint32_t next; /* of those that go to that name, plus 1 */
};

struct usage_buffer {
	struct path_tree *tree;
	struct profile_writer *writer;
	ARRAY(struct buffered_usage) entries;
	ARRAY(struct buffered_move) moves;
	/* Called for each entry as it is saved; may be NULL. */
	void (*notice)(const struct buffered_usage *entry, void *context);
	void *context;
};

/* Returns the usage for the caller to add to. It is valid until the next call. */
struct usage *usage_buffer_entry_for(struct usage_buffer *usage_buffer, struct profile_use key);
/* After a rename, the usage moves to the new name. Failed calls stay with the old name. */
void usage_buffer_move(struct usage_buffer *usage_buffer, uint32_t from, uint32_t to);
/* Saves the tree too. */
void usage_buffer_save(struct usage_buffer *usage_buffer);
void usage_buffer_free(struct usage_buffer *usage_buffer);
