/* Keys by their dotted paths, as in "cpu.user_s": for what users type and what messages name. */
#pragma once

#include "model/schema/schema.h"

/* A key outside any list, and where it lies in the document's struct. */
struct schema_place {
	const struct schema_key *key; /* NULL if there is none */
	size_t offset;
	enum schema_type type; /* that of the key, except for one of its shares */
};

struct schema_place schema_find(const struct schema *schema, const char *path);
/* The path of the member at that offset and of that size, which must lie outside any list. */
char *schema_path(const struct schema *schema, size_t offset, size_t size);
/* The path that is spelt most like this one. */
char *schema_nearest(const struct schema *schema, const char *path);

/* Sees every key, those inside lists as in "steps[].run". */
typedef void schema_path_visitor(const char *path, const struct schema_key *key, void *context);
void schema_each_path(const struct schema *schema, schema_path_visitor *visit, void *context);
