/* A compact hash table from 64-bit hashes to ids above 0. A zeroed one is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct id_table {
	struct id_slot *slots;
	size_t count, capacity;
};

/* Returns 0 if the hash is not there. */
int32_t id_table_find(const struct id_table *table, uint64_t hash);
/* The hash must not be there yet. Returns the id. */
int32_t id_table_add(struct id_table *table, uint64_t hash, int32_t id);
size_t id_table_bytes(const struct id_table *table);
/* Leaves it empty, and fit to be used again. */
void id_table_free(struct id_table *table);
