/* Finds out whose accounts a table holds, what separates its cells, and which column is which. */
#pragma once

#include "formats/import/cells.h"
#include "formats/import/importer.h"

struct layout_column {
	char name[32];
	enum content content;
	int number; /* the importer's; -1 for a column that it does not use */
};

struct layout {
	const struct importer *importer;
	char separator[LONGEST_SEPARATOR + 1];
	bool has_quotes, has_header;
	const char *body; /* what follows the header */
	size_t header_lines;
	ARRAY(struct layout_column) columns;
	unsigned present; /* a bit for each of the importer's columns */
	/* Where columns are lined up with spaces, and only there. */
	size_list widths;
	size_t indent;
};

/* The layout is to be freed even after a failure. */
bool layout_find(struct layout *layout, const char *text, const struct import_options *options,
		 struct error *error);
/* Reads the line at `text` as another header of the same tool, for files joined end to end. */
bool layout_find_next(struct layout *next, const struct layout *layout, const char *text);
void layout_split(const struct layout *layout, struct span row, struct cells *cells);
void layout_free(struct layout *layout);
