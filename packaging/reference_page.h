#pragma once

#include "model/schema/schema.h"

void reference_page_print(const struct schema *schema, const char *title, bool is_yaml, FILE *file);
