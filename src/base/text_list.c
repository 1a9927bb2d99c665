#include "base/text_list.h"

#include <string.h>

void text_list_add(text_list *list, const char *text)
{
	array_push(list, {alloc_string(text)});
}

text_list text_list_of(const char *const texts[])
{
	text_list list = {0};

	text_list_extend(&list, texts);
	return list;
}

void text_list_extend(text_list *list, const char *const texts[])
{
	for (; *texts; texts++)
		text_list_add(list, *texts);
}

bool text_list_has(const text_list *list, const char *text)
{
	array_each (item, list)
		if (text && *item && !strcmp(*item, text))
			return true;
	return false;
}

char **text_list_vector(const text_list *list)
{
	char **vector = alloc_zeroed(list->count + 1, sizeof(*vector));

	for (size_t i = 0; i < list->count; i++)
		vector[i] = list->items[i];
	return vector;
}

void text_list_free(text_list *list)
{
	array_each (item, list)
		free(*item);
	array_free(list);
}
