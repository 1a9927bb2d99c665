/* Checks whether a run of tokens is a valid cell for a type of column. */
#pragma once

#include "formats/import/cells.h"
#include "formats/import/importer.h"

enum content content_of_column(const struct importer *importer, const char *name);
/* Whether it is free text, which may contain newlines. */
bool content_is_text(enum content content);
/* How many separators one cell may contain. */
size_t content_most_separators(enum content content, const char *separator);
bool content_allows(enum content content, struct text_span cell, const struct importer *importer);
/* Whether a valid cell is also a typical one, such as a path that starts with a slash. */
bool content_is_usual(enum content content, struct text_span cell);
