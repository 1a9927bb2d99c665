/* A row split into tokens at each separator. A cell that contains separators is several tokens. */
#pragma once

#include <stdbool.h>

#include "base/array.h"

struct text_span {
	const char *start, *end;
};

struct token_bounds {
	size_t from, to;
};

typedef ARRAY(size_t) size_list;

/* All zeroes is empty. Each split reuses the memory of the previous one. */
struct cells {
	ARRAY(char) text;
	ARRAY(struct token_bounds) tokens;
	bool is_quote_open;
};

/* Returns the line at `*rest` without its LF, CR or CRLF, and advances `*rest` past it. */
struct text_span span_take_line(const char **rest);
bool span_has(struct text_span span, const char *text);
/* Whether it has nothing but blanks, quotes, dashes and separators. */
bool span_is_empty_row(struct text_span span, const char *separator);

/* Newlines in the row are ordinary characters. Quoting needs a one-byte separator. */
void cells_split(struct cells *cells, struct text_span row, const char *separator, bool has_quotes);
/* Splits fixed-width columns that start at `indent` and are separated by one space. */
void cells_slice(struct cells *cells, struct text_span row, size_t indent, const size_list *widths);
/* The tokens from `first` up to `end` as one cell, trimmed of blanks. */
struct text_span cells_span(const struct cells *cells, size_t first, size_t end);
/* The same as a string, valid until the next split. It writes a NUL into the row. */
const char *cells_take(struct cells *cells, size_t first, size_t end);
size_t cells_filled(const struct cells *cells);
void cells_free(struct cells *cells);
