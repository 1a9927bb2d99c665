#include "formats/import/rows.h"

#include <string.h>

#include "formats/import/contents.h"

/* These two keep the time linear in a file that is all bad rows. */
#define MOST_LINES_IN_A_ROW 5000
#define MOST_TRIES_FOR_A_ROW 200

void rows_free(struct rows *rows)
{
	layout_free(&rows->layout);
	placer_free(&rows->placer);
	cells_free(&rows->cells);
	cells_free(&rows->ahead);
}

/* Once, and only for a file that needs it. */
static void learn_words(struct rows *rows)
{
	rows->placer.known_words = json_object();
	for (const char *rest = rows->layout.body; *rest;) {
		layout_split(&rows->layout, span_take_line(&rest), &rows->ahead);
		if (placing_is_plain(&rows->layout, &rows->ahead))
			placer_learn(&rows->placer, &rows->layout, &rows->ahead);
	}
}

static enum placing place_cells(struct rows *rows)
{
	struct cells *cells = &rows->cells;
	enum placing placing = placing_find(&rows->placer, &rows->layout, cells);

	if (placing != PLACING_SURE && placing != PLACING_NONE && !rows->placer.known_words) {
		learn_words(rows);
		placing = placing_find(&rows->placer, &rows->layout, cells);
	}
	return placing;
}

static enum placing place(struct rows *rows, struct span row)
{
	const struct layout *layout = &rows->layout;

	layout_split(layout, row, &rows->cells);

	enum placing placing = place_cells(rows);

	/* A quote in a script is no spreadsheet's. */
	if (placing == PLACING_NONE && layout->has_quotes && *layout->separator == '\t' &&
	    span_has(row, "\"")) {
		cells_split(&rows->cells, row, layout->separator, false);
		placing = place_cells(rows);
	}
	return placing;
}

static bool begins_row(struct rows *rows, struct span line)
{
	CLEANUP(layout_free) struct layout next = {0};

	if (!rows->layout.widths.count && !span_has(line, rows->layout.separator))
		return false;
	layout_split(&rows->layout, line, &rows->ahead);
	return placing_opens_row(&rows->layout, &rows->ahead) ||
	       placing_find(&rows->placer, &rows->layout, &rows->ahead) != PLACING_NONE ||
	       layout_find_next(&next, &rows->layout, line.start);
}

/* Where the id follows the submit line, the last line of that may look like a whole row. */
static bool breaks_off_before_id(struct rows *rows, struct span row)
{
	const struct cells *cells = &rows->ahead;
	bool has_command = false;

	array_each (column, &rows->layout.columns) {
		if (column->content == CONTENT_JOB_ID)
			return false;
		if (column->content != CONTENT_SUBMIT_LINE)
			continue;
		layout_split(&rows->layout, row, &rows->ahead);
		for (size_t i = 0; i < cells->pieces.count; i++) {
			struct span cell = cells_span(cells, i, i + 1);

			/* It is a row that was cut short later. */
			if (has_command && content_allows(CONTENT_JOB_ID, cell, NULL))
				return false;
			has_command |=
				cell.start < cell.end && content_is_usual(column->content, cell);
		}
		break;
	}
	return has_command;
}

/* Adds lines until the row is whole, but never one that begins a row of its own. */
static enum placing place_with_next_lines(struct rows *rows, struct span row)
{
	const char *rest = rows->rest;
	bool goes_on = breaks_off_before_id(rows, row);

	if (row.start < rows->hopeless)
		return PLACING_NONE;
	for (size_t lines = 1, tries = 0;
	     *rest && lines < MOST_LINES_IN_A_ROW && tries < MOST_TRIES_FOR_A_ROW; lines++) {
		struct span line = span_take_line(&rest);

		if (!goes_on && begins_row(rows, line)) {
			rest = line.start;
			break;
		}
		if (!span_has(line, rows->layout.separator) && !span_has(line, "\""))
			continue;
		tries++;

		enum placing placing = place(rows, (struct span){row.start, line.end});

		if (placing != PLACING_NONE) {
			rows->rest = rest;
			rows->line += lines;
			return placing;
		}
		/* With few lines to go through, each may try again. */
		if (tries * lines >= MOST_TRIES_FOR_A_ROW)
			rows->hopeless = line.start;
	}
	if (rest - row.start > MOST_LINES_IN_A_ROW)
		rows->hopeless = rest;
	return PLACING_NONE;
}

static bool take_header(struct rows *rows, struct span line)
{
	struct layout next;

	if (!layout_find_next(&next, &rows->layout, line.start))
		return false;
	layout_free(&rows->layout);
	rows->layout = next;
	rows->rest = next.body;
	rows->line += next.header_lines - 1;
	return true;
}

/* The place of a script after which no cell would show that the script goes on, or 0. */
static size_t open_end_of(const struct layout *layout)
{
	for (size_t i = layout->columns.count; i-- > 0;) {
		enum content content = layout->columns.items[i].content;

		if (content >= CONTENT_SUBMIT_LINE)
			return i;
		if (content > CONTENT_KNOWN_WORD && content < CONTENT_TAGGED_NAME)
			break;
	}
	return 0;
}

/* With no id to tell a row by, a line that reaches as far as the script may be one. */
static bool may_begin_row(struct rows *rows, struct span line)
{
	if (begins_row(rows, line))
		return true;
	if (rows->layout.columns.items->content == CONTENT_JOB_ID)
		return false;
	layout_split(&rows->layout, line, &rows->ahead);
	return rows->ahead.pieces.count > open_end_of(&rows->layout);
}

/* Such a row goes on up to the next. */
static enum placing place_up_to_next_row(struct rows *rows, struct span row)
{
	const char *rest = rows->rest, *after = NULL;
	size_t taken = 0;

	for (size_t lines = 1; *rest && lines < MOST_LINES_IN_A_ROW && row.start >= rows->hopeless;
	     lines++) {
		struct span line = span_take_line(&rest);

		if (may_begin_row(rows, line))
			break;
		if (line.start < line.end) {
			row.end = line.end;
			after = rest;
			taken = lines;
		}
	}

	enum placing placing = after ? place(rows, row) : PLACING_NONE;

	if (placing != PLACING_NONE) {
		rows->rest = after;
		rows->line += taken;
	} else if (after) {
		rows->hopeless = after;
	}
	return placing;
}

static enum placing place_row(struct rows *rows, struct span line)
{
	enum placing placing =
		open_end_of(&rows->layout) ? place_up_to_next_row(rows, line) : PLACING_NONE;

	return placing == PLACING_NONE ? place(rows, line) : placing;
}

bool rows_open(struct rows *rows, const char *text, const struct import_options *options,
	       struct error *error)
{
	*rows = (struct rows){.hopeless = text};
	if (!layout_find(&rows->layout, text, options, error))
		return false;
	rows->rest = rows->layout.body;
	rows->line = rows->layout.header_lines;
	return true;
}

bool rows_next(struct rows *rows)
{
	while (*rows->rest) {
		struct span line = span_take_line(&rows->rest);

		rows->start = line.start;
		rows->first_line = ++rows->line;
		if (span_is_empty_row(line, rows->layout.separator))
			continue;
		rows->placing = place_row(rows, line);
		if (rows->placing == PLACING_NONE && take_header(rows, line))
			continue;
		if (rows->placing == PLACING_NONE)
			rows->placing = place_with_next_lines(rows, line);
		if (rows->placing == PLACING_NONE) {
			layout_split(&rows->layout, line, &rows->cells);
			placing_find(&rows->placer, &rows->layout, &rows->cells);
		}
		return true;
	}
	return false;
}
