#include "control/name_index.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct named_row {
	const char *name;
	size_t row;
};

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct named_row *)a)->name, ((const struct named_row *)b)->name);
}

long name_index_find(const struct name_index *index, const char *name)
{
	struct named_row **found = tfind(&(struct named_row){.name = name}, &index->tree, by_name);

	return found ? (long)(*found)->row : -1;
}

void name_index_add(struct name_index *index, const char *name, size_t row)
{
	size_t size = strlen(name) + 1;
	struct named_row *added = alloc_zeroed(1, sizeof(*added) + size);

	added->name = memcpy(added + 1, name, size);

	struct named_row **found = alloc_checked(tsearch(added, &index->tree, by_name));

	(*found)->row = row;
	if (*found != added)
		free(added);
}

void name_index_free(struct name_index *index)
{
	tdestroy(TAKE(index->tree), free);
}
