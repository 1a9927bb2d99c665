/* JSON is written directly, because Jansson's values would take most of a long listing's time. */
#include "report/table.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"

#define DECIMAL_SCALE 1000000
#define DEFAULT_GAP 2
#define NARROWEST_LAST_COLUMN 7
#define LINES_AT_ONCE 1000

struct table_row {
	const struct table_spec *table;
	enum format format;
	size_t count; /* of cells so far */
	/* JSON and CSV are written as the cells arrive. */
	FILE *stream;
	bool has_written, is_in_list;
	size_t records, fields;
	/* Text is kept until the row is complete. */
	char *cells[TABLE_MAX_COLUMNS];
	bool is_number[TABLE_MAX_COLUMNS];
	enum style style;
};

/* In CSV, JSON stands inside a quoted cell, so its quotes are doubled. */
static void put(struct table_row *row, const char *text)
{
	for (; *text; text++) {
		if (*text == '"' && row->format == FORMAT_CSV)
			putc_unlocked('"', row->stream);
		putc_unlocked(*text, row->stream);
	}
}

static void put_null(struct table_row *row)
{
	put(row, row->format == FORMAT_CSV && !row->is_in_list ? "" : "null");
}

static void put_number(struct table_row *row, double number)
{
	double size = fabs(number);

	if (!isfinite(number)) {
		put_null(row);
		return;
	}
	if (size >= 0x1p63) {
		fprintf(row->stream, "%.15g", number);
		return;
	}

	uint64_t whole = size, fraction = size > whole ? lround((size - whole) * DECIMAL_SCALE) : 0;
	char digits[24] = "", *first = digits + sizeof(digits) - 1;

	whole += fraction / DECIMAL_SCALE;
	fraction %= DECIMAL_SCALE;
	put(row, number < 0 && (whole || fraction) ? "-" : "");
	do
		*--first = '0' + whole % 10;
	while (whole /= 10);
	put(row, first);
	put(row, fraction ? "." : "");
	for (; fraction; fraction = fraction * 10 % DECIMAL_SCALE)
		putc_unlocked('0' + fraction * 10 / DECIMAL_SCALE, row->stream);
}

static void put_json_text(struct table_row *row, const char *bytes)
{
	AUTO_FREE char *text = (row->table->has_raw_text ? text_reversible : text_valid)(bytes);

	put(row, "\"");
	for (const unsigned char *next = (unsigned char *)text; *next;) {
		unsigned code;
		int length = text_control_length(next, &code);

		if (length)
			fprintf(row->stream, "\\u%04x", code);
		else if (*next == '"' || *next == '\\')
			put(row, *next == '"' ? "\\\"" : "\\\\");
		else
			putc_unlocked(*next, row->stream);
		next += length ?: 1;
	}
	put(row, "\"");
}

/* Text is always quoted, because some spreadsheets split at semicolons and some at tabs. */
static void put_csv_text(struct table_row *row, const char *bytes)
{
	AUTO_FREE char *text = text_reversible(bytes);
	/* A spreadsheet would take a cell that starts with one of these for a formula. */
	int to_escape = *text && strchr("=+-@ \t\n", *text);
	unsigned code;

	putc_unlocked('"', row->stream);
	for (const unsigned char *next = (unsigned char *)text; *next; next++) {
		if (!to_escape && *next != '\n' && *next != '\t')
			to_escape = text_control_length(next, &code);
		if (to_escape)
			fprintf(row->stream, "\\x%02x", *next);
		else if (*next == '"')
			fputs_unlocked("\"\"", row->stream);
		else
			putc_unlocked(*next, row->stream);
		to_escape -= to_escape > 0;
	}
	putc_unlocked('"', row->stream);
}

static void put_key(struct table_row *row, const char *key)
{
	put(row, "\"");
	put(row, key);
	put(row, "\":");
}

/* Moves to the next column. Returns false if this format leaves it out. */
static bool begin_cell(struct table_row *row)
{
	assert(row->count < MIN(row->table->column_count, TABLE_MAX_COLUMNS));

	const struct table_column *column = &row->table->columns[row->count++];

	if (row->format == FORMAT_TEXT)
		return column->heading;
	if (!column->name)
		return false;
	put(row, row->has_written ? "," : "");
	row->has_written = true;
	if (row->format == FORMAT_JSON)
		put_key(row, column->name);
	return true;
}

void table_number(struct table_row *row, double number)
{
	size_t index = row->count;

	if (!begin_cell(row))
		return;
	row->is_number[index] = true;
	if (row->format != FORMAT_TEXT)
		put_number(row, number);
	else if (isfinite(number))
		table_show(row, "%s", UNIT_TEXT_OF(row->table->columns[index].unit, number));
}

void table_text(struct table_row *row, const char *text)
{
	if (!begin_cell(row))
		return;
	if (row->format == FORMAT_TEXT)
		row->cells[row->count - 1] = alloc_string(text);
	else if (!text)
		put_null(row);
	else
		(row->format == FORMAT_CSV ? put_csv_text : put_json_text)(row, text);
}

void table_flag(struct table_row *row, struct flag flag)
{
	if (!flag.is_known)
		table_text(row, NULL);
	else if (row->format == FORMAT_TEXT)
		table_text(row, flag.is_true ? "yes" : "no");
	else if (begin_cell(row))
		put(row, flag.is_true ? "true" : "false");
}

void table_show(struct table_row *row, const char *format, ...)
{
	va_list arguments;
	char *text;

	if (row->format != FORMAT_TEXT)
		return;
	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	free(row->cells[row->count - 1]);
	row->cells[row->count - 1] = alloc_checked(text);
}

void table_style(struct table_row *row, enum style style)
{
	row->style = style;
}

void table_begin_list(struct table_row *row)
{
	row->is_in_list = begin_cell(row) && row->format != FORMAT_TEXT;
	row->records = 0;
	if (row->is_in_list)
		fputs_unlocked(row->format == FORMAT_CSV ? "\"[" : "[", row->stream);
}

void table_begin_record(struct table_row *row)
{
	row->fields = 0;
	if (row->is_in_list)
		put(row, row->records++ ? "},{" : "{");
}

void table_field(struct table_row *row, const char *key, const char *text, double number)
{
	if (!row->is_in_list)
		return;
	put(row, row->fields++ ? "," : "");
	put_key(row, key);
	if (text)
		put_json_text(row, text);
	else
		put_number(row, number);
}

void table_end_list(struct table_row *row)
{
	if (!row->is_in_list)
		return;
	put(row, row->records ? "}]" : "]");
	if (row->format == FORMAT_CSV)
		putc_unlocked('"', row->stream);
	row->is_in_list = false;
}

static void print_data(const struct table_spec *table, enum format format, FILE *stream)
{
	struct table_row row = {.table = table, .format = format, .stream = stream};
	bool is_csv = format == FORMAT_CSV;

	while (is_csv && row.count < table->column_count)
		if (begin_cell(&row))
			put(&row, table->columns[row.count - 1].name);
	put(&row, is_csv ? "\n" : "[\n");
	for (size_t i = 0; i < table->row_count && !ferror(stream); i++) {
		row.count = 0;
		row.has_written = false;
		put(&row, is_csv ? "" : "{");
		table->fill(&row, i, table->context);
		put(&row, is_csv ? "\n" : i + 1 < table->row_count ? "},\n" : "}\n");
	}
	put(&row, is_csv ? "" : "]\n");
}

static void row_free(struct table_row *row)
{
	for (size_t i = 0; i < row->count; i++)
		free(row->cells[i]);
}

/* Drops optional columns from the right until the last has its room. It then gets the rest. */
static void fit_to_page(struct table_layout *layout)
{
	const struct table_spec *table = layout->table;
	size_t gap = table->gap ?: DEFAULT_GAP, last = table->column_count - 1;
	size_t used = strlen(table->indent ?: "");

	while (last && !table->columns[last].heading)
		last--;
	for (size_t i = 0; i < last; i++)
		used += layout->widths[i] ? layout->widths[i] + gap : 0;
	for (size_t i = last; i-- && used + table->last_column_room > PAGE_COLUMNS;) {
		if (table->columns[i].is_optional && layout->widths[i]) {
			used -= layout->widths[i] + gap;
			layout->widths[i] = 0;
		}
	}
	layout->widths[last] = PAGE_COLUMNS - MIN(used, PAGE_COLUMNS - NARROWEST_LAST_COLUMN);
}

struct table_layout table_measure(const struct table_spec *table)
{
	struct table_layout layout = {.table = table};
	bool has_content[TABLE_MAX_COLUMNS] = {0};

	for (size_t index = 0; index < table->row_count; index++) {
		CLEANUP(row_free) struct table_row row = {.table = table, .format = FORMAT_TEXT};

		table->fill(&row, index, table->context);
		for (size_t i = 0; i < row.count; i++) {
			size_t width = row.cells[i] ? text_columns(row.cells[i]) : 0;

			layout.widths[i] = MAX(layout.widths[i], width);
			layout.is_right[i] |= row.is_number[i];
			has_content[i] |= row.cells[i] != NULL;
		}
	}
	for (size_t i = 0; i < table->column_count; i++) {
		const struct table_column *column = &table->columns[i];
		size_t least = MAX(text_columns(column->heading ?: ""), column->min_width ?: 1);
		bool is_shown = column->heading && (has_content[i] || !column->is_optional);

		layout.widths[i] = MIN(layout.widths[i], column->max_width ?: SIZE_MAX);
		layout.widths[i] = is_shown ? MAX(layout.widths[i], least) : 0;
		layout.is_right[i] |= column->is_right;
	}
	if (table->last_column_room)
		fit_to_page(&layout);
	return layout;
}

static void add_line(const struct table_layout *layout, const struct table_row *row,
		     struct page *page)
{
	const struct table_spec *table = layout->table;
	AUTO_FREE char *line = NULL;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&line, &size));
	int spaces = 0; /* held back until text follows, so that no line ends in padding */

	fputs(table->indent ?: "", stream);
	for (size_t i = 0; i < row->count; i++) {
		if (!layout->widths[i])
			continue;

		AUTO_FREE char *cell = text_abridged(row->cells[i] ?: "-", layout->widths[i]);
		int padding = layout->widths[i] - text_columns(cell);

		spaces += layout->is_right[i] ? padding : 0;
		if (*cell) {
			fprintf(stream, "%*s%s", spaces, "", cell);
			spaces = 0;
		}
		spaces += (layout->is_right[i] ? 0 : padding) + (table->gap ?: DEFAULT_GAP);
	}
	fclose(stream);
	if (table->last_column_room)
		page_line(page, row->style, "%s", line);
	else
		page_whole_line(page, row->style, line);
}

void table_add_heading(const struct table_layout *layout, struct page *page)
{
	const struct table_spec *table = layout->table;
	CLEANUP(row_free) struct table_row row = {.table = table, .format = FORMAT_TEXT};
	bool has_text = false;

	for (size_t i = 0; i < table->column_count; i++) {
		table_text(&row, table->columns[i].heading);
		has_text |= row.cells[i] && *row.cells[i];
	}
	row.style = table->has_strong_heading ? STYLE_STRONG : STYLE_FAINT;
	if (has_text && table->row_count)
		add_line(layout, &row, page);
}

void table_add_row(const struct table_layout *layout, size_t index, struct page *page)
{
	CLEANUP(row_free) struct table_row row = {.table = layout->table, .format = FORMAT_TEXT};

	layout->table->fill(&row, index, layout->table->context);
	add_line(layout, &row, page);
}

/* With a stream, the page is printed and emptied whenever it has grown long. */
static void add_text(const struct table_spec *table, struct page *page, FILE *stream)
{
	struct table_layout layout = table_measure(table);

	table_add_heading(&layout, page);
	for (size_t i = 0; i < table->row_count && !(stream && ferror(stream)); i++) {
		table_add_row(&layout, i, page);
		if (stream && page->lines.count == LINES_AT_ONCE) {
			page_print(page, stream);
			page_free(page);
		}
	}
}

void table_add(const struct table_spec *table, struct page *page)
{
	add_text(table, page, NULL);
}

void table_print(const struct table_spec *table, enum format format, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};

	if (format != FORMAT_TEXT) {
		print_data(table, format, stream);
		return;
	}
	add_text(table, &page, stream);
	page_print(&page, stream);
}
