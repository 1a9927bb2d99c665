/* Items that begin with a key of `key_size` bytes, which has no padding. Items never move. */
#pragma once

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
/* `visit` may not add or remove items. */
void map_each(const struct map *map, void (*visit)(void *item, void *context), void *context);
/* Returns the items as a list, so that the caller can remove some while it iterates. */
item_list map_list(const struct map *map);
void map_clear(struct map *map);
