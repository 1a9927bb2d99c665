/* YAML or JSON as a tree. Every scalar is a text or null, so version 2.10 does not become 2.1. */
#pragma once

#include "base/error.h"
#include "model/json.h"

/* Records the line of each value in the object `lines`, which is valid as long as the tree. */
json_t *yaml_load(const char *text, size_t size, const char *path, json_t *lines,
		  struct error *error);
/* With a key, the line of that key in the object. 0 where it is not known. */
int yaml_line(const json_t *lines, const json_t *value, const char *key);
bool yaml_print(const json_t *root, FILE *stream);
