/* A growable array of any type. A zeroed one is empty. Growing may move the items. */
#pragma once

#include <stdlib.h>

#include "base/alloc.h"

#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		size_t count, capacity;                                                            \
	}

#define array_push(array, ...)                                                                     \
	({                                                                                         \
		if (!(array)->items || (array)->count == (array)->capacity) {                      \
			(array)->capacity = (array)->capacity * 2 + 8;                             \
			(array)->items = alloc_resize((array)->items, (array)->capacity,           \
						      sizeof(__typeof__(*(array)->items)));        \
		}                                                                                  \
		(array)->items[(array)->count] = (__typeof__(*(array)->items))__VA_ARGS__;         \
		&(array)->items[(array)->count++];                                                 \
	})

#define array_each(item, array)                                                                    \
	for (__typeof__ (&*(array)->items)(item) = (array)->items;                                 \
	     (item) && (item) < (array)->items + (array)->count; (item)++)

#define array_sort(array, compare)                                                                 \
	((array)->count ? qsort((array)->items, (array)->count,                                    \
				sizeof(__typeof__(*(array)->items)), compare)                      \
			: (void)0)

#define array_free(array)                                                                          \
	(free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)

/* For comparison functions: negative, zero or positive. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static inline int compare_doubles(const void *a, const void *b)
{
	return ORDER(*(const double *)a, *(const double *)b);
}
