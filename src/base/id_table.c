#include "base/id_table.h"

#include <stdlib.h>

#include "base/alloc.h"

#define FIRST_CAPACITY 256

struct __attribute__((packed)) id_slot {
	uint64_t hash;
	int32_t id;
};

static struct id_slot *slot_for(const struct id_table *table, uint64_t hash)
{
	size_t at = hash & (table->capacity - 1);

	while (table->slots[at].id && table->slots[at].hash != hash)
		at = (at + 1) & (table->capacity - 1);
	return &table->slots[at];
}

int32_t id_table_find(const struct id_table *table, uint64_t hash)
{
	return table->count ? slot_for(table, hash)->id : 0;
}

static void grow(struct id_table *table)
{
	struct id_table old = *table;

	table->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
	table->slots = alloc_zeroed(table->capacity, sizeof(*table->slots));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].id)
			*slot_for(table, old.slots[i].hash) = old.slots[i];
	free(old.slots);
}

int32_t id_table_add(struct id_table *table, uint64_t hash, int32_t id)
{
	if (table->count >= table->capacity / 4 * 3)
		grow(table);
	*slot_for(table, hash) = (struct id_slot){hash, id};
	table->count++;
	return id;
}

size_t id_table_bytes(const struct id_table *table)
{
	return table->capacity * sizeof(*table->slots);
}

void id_table_free(struct id_table *table)
{
	free(table->slots);
	*table = (struct id_table){0};
}
