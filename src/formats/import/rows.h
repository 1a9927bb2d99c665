/* Iterates over the rows of a table. A row may span lines, and a new header may follow. */
#pragma once

#include "formats/import/column_match.h"

struct rows {
	struct dialect dialect;
	struct column_matcher matcher;
	struct cells cells, ahead; /* of this row, and of a line that may belong to it */
	enum match_result match;   /* with MATCH_NONE, `cells` has only the first line */
	size_t first_line, line;   /* of this row, and the last that was read */
	const char *start, *rest;
	const char *retry_from; /* multi-line rows are not tried before this point */
};

/* Free the rows even after a failure. `text` must outlive them. */
bool rows_open(struct rows *rows, const char *text, const struct import_options *options,
	       struct error *error);
/* Skips empty rows and headers. False at the end. */
bool rows_next(struct rows *rows);
void rows_free(struct rows *rows);
