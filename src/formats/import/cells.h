/* A row of a table, cut at each separator. Whether a piece is a whole cell is settled later. */
#pragma once

#include <stdbool.h>

#include "base/array.h"

struct span {
	const char *start, *end;
};

struct bounds {
	size_t from, to;
};

typedef ARRAY(size_t) size_list;

/* All zeroes is an empty one. Each split uses the memory of the one before. */
struct cells {
	ARRAY(char) text;
	ARRAY(struct bounds) pieces;
	bool is_quote_open;
};

/* The line at `*rest`, without its ending, which may be that of any system. Moves past it. */
struct span span_take_line(const char **rest);
bool span_has(struct span span, const char *text);
/* Whether it has nothing but blanks, quotes, dashes and separators. */
bool span_is_empty_row(struct span span, const char *separator);

/* A newline in the row is a letter like any other. Quotes need a separator of one byte. */
void cells_split(struct cells *cells, struct span row, const char *separator, bool has_quotes);
/* For columns of those widths with a space after each, from `indent` bytes into the row. */
void cells_slice(struct cells *cells, struct span row, size_t indent, const size_list *widths);
/* The pieces from `first` up to `end` as one cell, without the blanks around it. */
struct span cells_span(const struct cells *cells, size_t first, size_t end);
/* The same as a string, which lasts until the next split. It spoils wider spans. */
const char *cells_take(struct cells *cells, size_t first, size_t end);
size_t cells_filled(const struct cells *cells);
void cells_free(struct cells *cells);
