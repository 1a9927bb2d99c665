/* A page's flame graph. */
#pragma once

#include "analysis/code/code_profile.h"
#include "model/json.h"

/*
 * A deflated object: `functions`, as lists of name, object, file, line and language; each node's
 * `parents` and `callees`; and each cell's `nodes`, `parts`, `bins` and `seconds`. NULL if there
 * are no call stacks.
 */
json_t *flame_data_describe(const struct code_profile *code);
