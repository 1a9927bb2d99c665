/* Whether some pieces of a row can be one cell of a column. */
#pragma once

#include "formats/import/cells.h"
#include "formats/import/importer.h"

enum content content_of_column(const struct importer *importer, const char *name);
/* Whether it may have newlines. */
bool content_is_text(enum content content);
/* How many separators it can have in it. */
size_t content_most_separators(enum content content, const char *separator);
bool content_allows(enum content content, struct span cell, const struct importer *importer);
/* Whether a cell that it allows looks like one, so far as that can be told. */
bool content_is_usual(enum content content, struct span cell);
