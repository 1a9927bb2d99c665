#include "base/map.h"

#include <endian.h>
#include <search.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* tsearch passes no context to its comparison. */
static __thread size_t key_size;

static uint64_t leading_word(const void *key)
{
	uint64_t word;

	memcpy(&word, key, sizeof(word));
	return be64toh(word);
}

/* The order is that of memcmp. Nearly all keys differ in their first word, which saves the call. */
static int compare_keys(const void *a, const void *b)
{
	if (key_size >= sizeof(uint64_t) && leading_word(a) != leading_word(b))
		return leading_word(a) < leading_word(b) ? -1 : 1;
	return key_size == sizeof(uint64_t) ? 0 : memcmp(a, b, key_size);
}

void *map_find(const struct map *map, const void *key)
{
	key_size = map->key_size;

	void **node = tfind(key, &map->tree, compare_keys);

	return node ? *node : NULL;
}

void *map_obtain(struct map *map, const void *key)
{
	void *item = map_find(map, key);

	if (item)
		return item;
	item = memcpy(alloc_zeroed(1, map->item_size), key, map->key_size);
	alloc_checked(tsearch(item, &map->tree, compare_keys));
	map->count++;
	return item;
}

void map_remove(struct map *map, void *item)
{
	key_size = map->key_size;
	tdelete(item, &map->tree, compare_keys);
	map->count--;
	free(item);
}

struct visitor {
	void (*visit)(void *item, void *context);
	void *context;
};

static void visit_node(const void *node, VISIT order, void *closure)
{
	struct visitor *visitor = closure;

	if (order == postorder || order == leaf)
		visitor->visit(*(void *const *)node, visitor->context);
}

void map_each(const struct map *map, void (*visit)(void *item, void *context), void *context)
{
	twalk_r(map->tree, visit_node, &(struct visitor){visit, context});
}

static void list_item(void *item, void *list)
{
	array_push((item_list *)list, {item});
}

item_list map_list(const struct map *map)
{
	item_list list = {0};

	map_each(map, list_item, &list);
	return list;
}

void *map_cursor_next(struct map_cursor *cursor)
{
	return cursor->next < cursor->items.count ? cursor->items.items[cursor->next++] : NULL;
}

void map_cursor_free(struct map_cursor *cursor)
{
	array_free(&cursor->items);
}

void map_clear(struct map *map)
{
	tdestroy(map->tree, free);
	map->tree = NULL;
	map->count = 0;
}
