/* Numbers distinct texts from 0, in the order of their first appearance. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/alloc.h"

struct text_index {
	void *tree;
	size_t count;
};

#define AUTO_TEXT_INDEX CLEANUP(text_index_free)

/* Returns the text's number. A text that is new is copied, and gets the next one. */
size_t text_index_add(struct text_index *index, const char *text);
/* Returns the text's number, or -1 if it is not there. */
long text_index_find(const struct text_index *index, const char *text);
bool text_index_has(const struct text_index *index, const char *text);
void text_index_free(struct text_index *index);
