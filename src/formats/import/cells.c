#include "formats/import/cells.h"

#include <csv.h>
#include <string.h>
#include <sys/param.h>

#define CELL_GROWTH_BYTES 4096

struct text_span span_take_line(const char **rest)
{
	struct text_span line = {*rest, *rest + strcspn(*rest, "\r\n")};

	*rest = line.end + (*line.end == '\r');
	*rest += **rest == '\n';
	return line;
}

bool span_has(struct text_span span, const char *text)
{
	return memmem(span.start, span.end - span.start, text, strlen(text));
}

bool span_is_empty_row(struct text_span span, const char *separator)
{
	for (const char *at = span.start; at < span.end; at++)
		if (!strchr(" \t\"-", *at) && !strchr(separator, *at))
			return false;
	return true;
}

/* The text has room for the whole row and a NUL, and no split makes it longer. */
static void begin(struct cells *cells, struct text_span row)
{
	size_t size = row.end - row.start;

	if (cells->text.capacity < size + 2) {
		cells->text.capacity = 2 * size + 2;
		cells->text.items = alloc_resize(cells->text.items, cells->text.capacity, 1);
	}
	*(char *)mempcpy(cells->text.items, row.start, size) = '\0';
	cells->text.count = cells->tokens.count = 0;
	cells->is_quote_open = false;
}

struct unquoting {
	struct cells *cells;
	char separator;
	bool has_ended;
};

static void add_unquoted(void *bytes, size_t size, void *context)
{
	struct unquoting *unquoting = context;
	struct cells *cells = unquoting->cells;
	size_t from = cells->text.count;

	*(char *)mempcpy(cells->text.items + from, size ? bytes : "", size) = unquoting->separator;
	cells->text.count += size + 1;
	array_push(&cells->tokens, {from, from + size});
}

static void end_row(int terminator, void *context)
{
	(void)terminator;
	((struct unquoting *)context)->has_ended = true;
}

static int is_nul(unsigned char letter)
{
	return !letter;
}

static void *resize(void *pointer, size_t size)
{
	return alloc_resize(pointer, size, 1);
}

static void unquote(struct cells *cells, struct text_span row, char separator)
{
	struct unquoting unquoting = {cells, separator, false};
	struct csv_parser parser;

	csv_init(&parser, CSV_REPALL_NL);
	csv_set_delim(&parser, separator);
	csv_set_term_func(&parser, is_nul);
	csv_set_realloc_func(&parser, resize);
	csv_set_blk_size(&parser, MAX(row.end - row.start, CELL_GROWTH_BYTES));
	csv_parse(&parser, row.start, row.end - row.start, add_unquoted, end_row, &unquoting);
	csv_parse(&parser, "", 1, add_unquoted, end_row, &unquoting);
	csv_free(&parser);
	cells->is_quote_open = !unquoting.has_ended;
}

void cells_split(struct cells *cells, struct text_span row, const char *separator, bool has_quotes)
{
	begin(cells, row);
	if (has_quotes && span_has(row, "\"")) {
		unquote(cells, row, *separator);
		return;
	}

	const char *text = cells->text.items, *at = text;

	for (const char *next; (next = strstr(at, separator)); at = next + strlen(separator))
		array_push(&cells->tokens, {at - text, next - text});
	array_push(&cells->tokens, {at - text, row.end - row.start});
}

/* sacct truncates text to fit its column, but a long number or time shifts the rest of the row. */
void cells_slice(struct cells *cells, struct text_span row, size_t indent, const size_list *widths)
{
	size_t size = row.end - row.start, from = MIN(indent, size);

	begin(cells, row);
	array_each (width, widths) {
		size_t to = MIN(from + *width, size);

		to += strcspn(cells->text.items + to, " ");
		array_push(&cells->tokens, {from, to});
		from = MIN(to + 1, size);
	}
	if (cells->text.items[from + strspn(cells->text.items + from, " \t")])
		array_push(&cells->tokens, {from, size});
}

struct text_span cells_span(const struct cells *cells, size_t first, size_t end)
{
	struct text_span span = {cells->text.items + cells->tokens.items[first].from,
				 cells->text.items + cells->tokens.items[end - 1].to};

	while (span.start < span.end && (*span.start == ' ' || *span.start == '\t'))
		span.start++;
	while (span.start < span.end && (span.end[-1] == ' ' || span.end[-1] == '\t'))
		span.end--;
	return span;
}

const char *cells_take(struct cells *cells, size_t first, size_t end)
{
	struct text_span span = cells_span(cells, first, end);

	cells->text.items[span.end - cells->text.items] = '\0';
	return span.start;
}

size_t cells_filled(const struct cells *cells)
{
	size_t count = 0;

	for (size_t i = 0; i < cells->tokens.count; i++) {
		struct text_span span = cells_span(cells, i, i + 1);

		count += span.start < span.end;
	}
	return count;
}

void cells_free(struct cells *cells)
{
	array_free(&cells->text);
	array_free(&cells->tokens);
}
