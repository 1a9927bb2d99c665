/* Items that begin with a key of `key_size` bytes, which has no padding. Items never move. */
#pragma once

#include <stdbool.h>

#include "base/array.h"

typedef ARRAY(void *) item_list;

struct map {
	size_t key_size, item_size;
	size_t count;
	void *tree;
};

#define MAP_OF(type, key_member)                                                                   \
	((struct map){.key_size = sizeof(((type *)0)->key_member), .item_size = sizeof(type)})

void *map_find(const struct map *map, const void *key);
/* Adds a zeroed item if there is none. */
void *map_obtain(struct map *map, const void *key);
void map_remove(struct map *map, void *item);

struct map_cursor {
	item_list items;
	size_t next;
	bool is_done;
};

/* A loop over the items that the map has at its start. The body may remove its own item. */
#define map_for_each(type, item, map)                                                              \
	for (CLEANUP(map_cursor_free) struct map_cursor item##_cursor = {.items = map_list(map)};  \
	     !item##_cursor.is_done; item##_cursor.is_done = true)                                 \
		for (__typeof__(type) *(item); ((item) = map_cursor_next(&item##_cursor));)

void *map_cursor_next(struct map_cursor *cursor);
void map_cursor_free(struct map_cursor *cursor);
/* Unlike map_for_each it allocates nothing, but `visit` may not add or remove items. */
void map_each(const struct map *map, void (*visit)(void *item, void *context), void *context);
/* Returns the items in the order of their keys' bytes. */
item_list map_list(const struct map *map);
void map_clear(struct map *map);
