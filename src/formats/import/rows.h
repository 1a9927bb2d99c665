/* The rows of a table, one at a time. A row may take several lines, and a later header holds from
 * there on. */
#pragma once

#include "formats/import/placing.h"

struct rows {
	struct layout layout;
	struct placer placer;
	struct cells cells, ahead; /* of this row, and of a line that may belong to it */
	enum placing placing; /* where that is none, the cells are of its first line, a piece to a
				 column */
	size_t first_line, line; /* of this row, and the last that was read */
	const char *start, *rest;
	const char *hopeless; /* no row of several lines begins before this */
};

/* The rows are to be freed even after a failure. `text` must outlive them. */
bool rows_open(struct rows *rows, const char *text, const struct import_options *options,
	       struct error *error);
/* Passes over empty rows and headers. False at the end. */
bool rows_next(struct rows *rows);
void rows_free(struct rows *rows);
