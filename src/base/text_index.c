#include "base/text_index.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* One allocation holds the number and then the text, to which the tree points. */
static size_t *number_of(const char *text)
{
	return (size_t *)text - 1;
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

size_t text_index_add(struct text_index *index, const char *text)
{
	char **found = tfind(text, &index->tree, compare_texts);

	if (found)
		return *number_of(*found);

	size_t size = strlen(text) + 1, *number = alloc_zeroed(1, sizeof(*number) + size);

	*number = index->count++;
	alloc_checked(tsearch(memcpy(number + 1, text, size), &index->tree, compare_texts));
	return *number;
}

long text_index_find(const struct text_index *index, const char *text)
{
	char **found = tfind(text, &index->tree, compare_texts);

	return found ? (long)*number_of(*found) : -1;
}

bool text_index_has(const struct text_index *index, const char *text)
{
	return tfind(text, &index->tree, compare_texts);
}

static void free_entry(void *text)
{
	free(number_of(text));
}

void text_index_free(struct text_index *index)
{
	tdestroy(index->tree, free_entry);
	*index = (struct text_index){0};
}
