/* Detects a table's dialect: the tool that wrote it, its separator, and its columns. */
#pragma once

#include "formats/import/cells.h"
#include "formats/import/importer.h"

struct dialect_column {
	char name[32];
	enum content content;
	int number; /* the importer's; -1 for a column that it does not use */
};

struct dialect {
	const struct importer *importer;
	char separator[LONGEST_SEPARATOR + 1];
	bool has_quotes, has_header;
	const char *body; /* what follows the header */
	size_t header_lines;
	ARRAY(struct dialect_column) columns;
	unsigned present; /* a bit for each of the importer's columns */
	/* Only for fixed-width columns. */
	size_list widths;
	size_t indent;
};

/* Free the dialect even after a failure. */
bool dialect_find(struct dialect *dialect, const char *text, const struct import_options *options,
		  struct error *error);
/* Reads the line at `text` as another header of the same tool, as in concatenated files. */
bool dialect_find_next(struct dialect *next, const struct dialect *dialect, const char *text);
void dialect_split(const struct dialect *dialect, struct text_span row, struct cells *cells);
void dialect_free(struct dialect *dialect);
