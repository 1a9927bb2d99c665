#include "survey/sheet.h"

#include <string.h>

static json_t *member(json_t *object, const char *name, json_t *(*make)(void))
{
	if (!json_object_get(object, name))
		json_object_set_new(object, name, make());
	return json_object_get(object, name);
}

void sheet_set(json_t *sheet, const char *key, json_t *value)
{
	AUTO_FREE char *copy = alloc_string(key);
	char *rest = copy, *name = strsep(&rest, ".");

	if (!rest) {
		json_object_set_new(sheet, name, value);
		return;
	}

	char *number = name;

	strsep(&number, "[");

	json_t *inner = member(sheet, name, number ? json_array : json_object);
	size_t row = number ? strtoul(number, NULL, 10) : 0;

	if (number && row == json_array_size(inner))
		json_array_append_new(inner, json_object());
	sheet_set(number ? json_array_get(inner, row) : inner, rest, value);
}
