/* YAML, and so JSON, as a tree in which every scalar is a text or null: a version 2.10 stays that.
 */
#pragma once

#include "base/error.h"
#include "model/json.h"

/* `lines` is an object that gets where each value stood. It holds while the tree does. */
json_t *yaml_load(const char *text, size_t size, const char *path, json_t *lines,
		  struct error *error);
/* With a key, the line of that key in the object. 0 where it is not known. */
int yaml_line(const json_t *lines, const json_t *value, const char *key);
bool yaml_print(const json_t *root, FILE *stream);
