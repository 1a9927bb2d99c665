/* What to offer in place of an unknown key. */
#pragma once

#include "model/schema/schema.h"

/*
 * The key that was probably meant, or NULL if none is near. That is one of `siblings`, the keys of
 * the same section, with `prefix` before it, or else the path of a key elsewhere under `root`.
 */
char *suggestion_find(const char *typed, const text_list *siblings, const char *prefix,
		      const struct schema *root);
