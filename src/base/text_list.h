/* A list that owns its texts. A zeroed one is empty. */
#pragma once

#include <stdbool.h>

#include "base/array.h"

typedef ARRAY(char *) text_list;

#define AUTO_TEXT_LIST CLEANUP(text_list_free)

/* Adds a copy. */
void text_list_add(text_list *list, const char *text);
/* `texts` ends with NULL. Both copy them. */
text_list text_list_of(const char *const texts[]);
void text_list_extend(text_list *list, const char *const texts[]);
#define text_list_printf(list, ...) ((void)array_push(list, {alloc_printf(__VA_ARGS__)}))
bool text_list_has(const text_list *list, const char *text);
/* For exec: ends with NULL. The caller frees the vector; its texts are the list's. */
char **text_list_vector(const text_list *list);
void text_list_free(text_list *list);
