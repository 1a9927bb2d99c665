/* Fills a typed document from a tree of JSON or YAML. */
#pragma once

#include "base/error.h"
#include "model/json.h"
#include "model/schema/schema.h"

/* Where a member stood in a YAML file. */
struct member_line {
	const void *member;
	size_t size;
	int line;
	const char *text; /* as it was written; NULL for a list or a mapping */
};

typedef ARRAY(struct member_line) member_line_list;

/* Set the first members and zero the rest. One reader may read several values of a file. */
struct schema_reader {
	const char *file; /* for messages */
	struct error *error;
	/*
	 * Given for a tree from yaml_load, which a person wrote. Every scalar is then a text, keys
	 * match in any letter case, one item may stand for its list, and defaults are filled in.
	 */
	const json_t *yaml_lines;

	member_line_list lines;
	text_list unknown_keys;
	const struct schema *root;
	size_t bytes;
	int line;
};

/* Warns of unknown keys. Clear `value` afterwards, whatever the outcome. */
bool schema_read(struct schema_reader *reader, const struct schema *schema, void *value,
		 const json_t *json);
void schema_reader_free(struct schema_reader *reader);
