#include "base/sort.h"

#include <limits.h>
#include <stdbool.h>
#include <string.h>

#include "base/alloc.h"

#define DIGITS (1 << CHAR_BIT)

struct sort_entry {
	uint64_t key;
	size_t index;
};

static void sort_by_digit(const struct sort_entry *from, struct sort_entry *to, size_t count,
			  int shift)
{
	size_t starts[DIGITS + 1] = {0};

	for (size_t i = 0; i < count; i++)
		starts[(from[i].key >> shift) % DIGITS + 1]++;
	for (int digit = 1; digit < DIGITS; digit++)
		starts[digit] += starts[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
}

/* Follows each cycle of the permutation, since a copy of the items may not fit in memory. */
static void rearrange(char *items, size_t count, size_t size, struct sort_entry *order)
{
	AUTO_FREE void *held = alloc_resize(NULL, 1, size);

	for (size_t first = 0; first < count; first++) {
		size_t at = first;

		if (order[first].index == first)
			continue;
		memcpy(held, items + first * size, size);
		for (size_t from; (from = order[at].index) != first; at = from) {
			memcpy(items + at * size, items + from * size, size);
			order[at].index = at;
		}
		memcpy(items + at * size, held, size);
		order[at].index = at;
	}
}

void sort_by_key(void *items, size_t count, size_t size, sort_key *key)
{
	AUTO_FREE struct sort_entry *both = alloc_resize(NULL, count, 2 * sizeof(*both));
	struct sort_entry *order = both, *spare = both + count;
	uint64_t varying = 0;
	bool is_sorted = true;

	for (size_t i = 0; i < count; i++) {
		order[i] = (struct sort_entry){key((char *)items + i * size), i};
		varying |= order[i].key ^ order[0].key;
		is_sorted &= !i || order[i - 1].key <= order[i].key;
	}
	if (is_sorted)
		return;
	for (int shift = 0; varying; shift += CHAR_BIT, varying >>= CHAR_BIT) {
		struct sort_entry *sorted = spare;

		if (varying % DIGITS == 0)
			continue;
		sort_by_digit(order, sorted, count, shift);
		spare = order;
		order = sorted;
	}
	rearrange(items, count, size, order);
}
