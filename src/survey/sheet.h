/* Sets a value in a JSON tree by its path, as in "steps[1].run". */
#pragma once

#include "model/json.h"

/* Takes over `value`. The rows of a list are made in order. */
void sheet_set(json_t *sheet, const char *key, json_t *value);
