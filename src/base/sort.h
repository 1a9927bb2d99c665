/* A stable sort for long arrays, several times as quick as qsort. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint64_t sort_key(const void *item);

/* For a number that is not negative. Those are ordered like their bits. */
static inline uint64_t sort_key_of(double number)
{
	uint64_t bits;

	memcpy(&bits, &number, sizeof(bits));
	return bits;
}

/* Ascending. To order by two keys, sort by the lesser one first. */
void sort_by_key(void *items, size_t count, size_t size, sort_key *key);

#define array_sort_by_key(array, key)                                                              \
	sort_by_key((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), key)
