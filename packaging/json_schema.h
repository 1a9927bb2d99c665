#pragma once

#include "model/schema/schema.h"

/* `is_yaml` allows the looser forms of a file that a person writes. */
void json_schema_print(const struct schema *schema, const char *title, bool is_yaml, FILE *file);
