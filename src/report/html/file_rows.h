/* A page's table of files. */
#pragma once

#include "model/profile.h"
#include "report/redact.h"

/*
 * Gives `keys`, `count`, and as `packed` as many of the top rows as fit: a JSON list of lists,
 * deflated and in base64. NULL if the profile has no per-file data. `tree` and `redactor` may be
 * NULL.
 */
json_t *file_rows_describe(const struct profile *profile, const struct code_paths *tree,
			   struct redactor *redactor);
