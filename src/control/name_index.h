/* Finds a row of an array by its name, in logarithmic time. All zeroes is an empty index. */
#pragma once

#include <stddef.h>

struct name_index {
	void *tree;
};

/* Returns -1 if the name is not there. */
long name_index_find(const struct name_index *index, const char *name);
/* Copies the name. Adding it again replaces its row. */
void name_index_add(struct name_index *index, const char *name, size_t row);
void name_index_free(struct name_index *index);
