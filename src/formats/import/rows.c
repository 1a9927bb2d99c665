#include "formats/import/rows.h"

#include <string.h>

#include "formats/import/contents.h"

/* These two keep the time linear in a file that is all bad rows. */
#define MOST_LINES_IN_A_ROW 5000
#define MOST_TRIES_FOR_A_ROW 200

void rows_free(struct rows *rows)
{
	dialect_free(&rows->dialect);
	matcher_free(&rows->matcher);
	cells_free(&rows->cells);
	cells_free(&rows->ahead);
}

/* This extra pass runs once, and only for a file with an ambiguous row. */
static void learn_words(struct rows *rows)
{
	rows->matcher.has_learned = true;
	for (const char *rest = rows->dialect.body; *rest;) {
		dialect_split(&rows->dialect, span_take_line(&rest), &rows->ahead);
		if (match_is_exact(&rows->dialect, &rows->ahead))
			matcher_learn(&rows->matcher, &rows->dialect, &rows->ahead);
	}
}

static enum match_result match_cells(struct rows *rows)
{
	struct cells *cells = &rows->cells;
	enum match_result match = match_columns(&rows->matcher, &rows->dialect, cells);

	if (match != MATCH_CERTAIN && match != MATCH_NONE && !rows->matcher.has_learned) {
		learn_words(rows);
		match = match_columns(&rows->matcher, &rows->dialect, cells);
	}
	return match;
}

static enum match_result match_span(struct rows *rows, struct text_span row)
{
	const struct dialect *dialect = &rows->dialect;

	dialect_split(dialect, row, &rows->cells);

	enum match_result match = match_cells(rows);

	/* The quotes may be part of a script, and not CSV quoting. */
	if (match == MATCH_NONE && dialect->has_quotes && *dialect->separator == '\t' &&
	    span_has(row, "\"")) {
		cells_split(&rows->cells, row, dialect->separator, false);
		match = match_cells(rows);
	}
	return match;
}

static bool begins_row(struct rows *rows, struct text_span line)
{
	CLEANUP(dialect_free) struct dialect next = {0};

	if (!rows->dialect.widths.count && !span_has(line, rows->dialect.separator))
		return false;
	dialect_split(&rows->dialect, line, &rows->ahead);
	return match_starts_row(&rows->dialect, &rows->ahead) ||
	       match_columns(&rows->matcher, &rows->dialect, &rows->ahead) != MATCH_NONE ||
	       dialect_find_next(&next, &rows->dialect, line.start);
}

/* Where the id follows the submit line, the last line of that may look like a whole row. */
static bool breaks_off_before_id(struct rows *rows, struct text_span row)
{
	const struct cells *cells = &rows->ahead;
	bool has_command = false;

	array_each (column, &rows->dialect.columns) {
		if (column->content == CONTENT_JOB_ID)
			return false;
		if (column->content != CONTENT_SUBMIT_LINE)
			continue;
		dialect_split(&rows->dialect, row, &rows->ahead);
		for (size_t i = 0; i < cells->tokens.count; i++) {
			struct text_span cell = cells_span(cells, i, i + 1);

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
static enum match_result match_with_next_lines(struct rows *rows, struct text_span row)
{
	const char *rest = rows->rest;
	bool goes_on = breaks_off_before_id(rows, row);

	if (row.start < rows->retry_from)
		return MATCH_NONE;
	for (size_t lines = 1, tries = 0;
	     *rest && lines < MOST_LINES_IN_A_ROW && tries < MOST_TRIES_FOR_A_ROW; lines++) {
		struct text_span line = span_take_line(&rest);

		if (!goes_on && begins_row(rows, line)) {
			rest = line.start;
			break;
		}
		if (!span_has(line, rows->dialect.separator) && !span_has(line, "\""))
			continue;
		tries++;

		enum match_result match = match_span(rows, (struct text_span){row.start, line.end});

		if (match != MATCH_NONE) {
			rows->rest = rest;
			rows->line += lines;
			return match;
		}
		/* Give up on these lines only if trying them again would be expensive. */
		if (tries * lines >= MOST_TRIES_FOR_A_ROW)
			rows->retry_from = line.start;
	}
	if (rest - row.start > MOST_LINES_IN_A_ROW)
		rows->retry_from = rest;
	return MATCH_NONE;
}

static bool take_header(struct rows *rows, struct text_span line)
{
	struct dialect next;

	if (!dialect_find_next(&next, &rows->dialect, line.start))
		return false;
	dialect_free(&rows->dialect);
	rows->dialect = next;
	rows->rest = next.body;
	rows->line += next.header_lines - 1;
	return true;
}

/* The index of a script column that no strictly typed column follows, or 0. */
static size_t open_end_of(const struct dialect *dialect)
{
	for (size_t i = dialect->columns.count; i-- > 0;) {
		enum content content = dialect->columns.items[i].content;

		if (content >= CONTENT_SUBMIT_LINE)
			return i;
		if (content > CONTENT_KNOWN_WORD && content < CONTENT_TAGGED_NAME)
			break;
	}
	return 0;
}

/* Without a leading job id, any line with enough tokens to reach the script may start a row. */
static bool may_begin_row(struct rows *rows, struct text_span line)
{
	if (begins_row(rows, line))
		return true;
	if (rows->dialect.columns.items->content == CONTENT_JOB_ID)
		return false;
	dialect_split(&rows->dialect, line, &rows->ahead);
	return rows->ahead.tokens.count > open_end_of(&rows->dialect);
}

/* A row that ends in a script continues until the next row starts. */
static enum match_result match_up_to_next_row(struct rows *rows, struct text_span row)
{
	const char *rest = rows->rest, *after = NULL;
	size_t taken = 0;

	for (size_t lines = 1;
	     *rest && lines < MOST_LINES_IN_A_ROW && row.start >= rows->retry_from; lines++) {
		struct text_span line = span_take_line(&rest);

		if (may_begin_row(rows, line))
			break;
		if (line.start < line.end) {
			row.end = line.end;
			after = rest;
			taken = lines;
		}
	}

	enum match_result match = after ? match_span(rows, row) : MATCH_NONE;

	if (match != MATCH_NONE) {
		rows->rest = after;
		rows->line += taken;
	} else if (after) {
		rows->retry_from = after;
	}
	return match;
}

static enum match_result match_row(struct rows *rows, struct text_span line)
{
	enum match_result match =
		open_end_of(&rows->dialect) ? match_up_to_next_row(rows, line) : MATCH_NONE;

	return match == MATCH_NONE ? match_span(rows, line) : match;
}

bool rows_open(struct rows *rows, const char *text, const struct import_options *options,
	       struct error *error)
{
	*rows = (struct rows){.retry_from = text};
	if (!dialect_find(&rows->dialect, text, options, error))
		return false;
	rows->rest = rows->dialect.body;
	rows->line = rows->dialect.header_lines;
	return true;
}

bool rows_next(struct rows *rows)
{
	while (*rows->rest) {
		struct text_span line = span_take_line(&rows->rest);

		rows->start = line.start;
		rows->first_line = ++rows->line;
		if (span_is_empty_row(line, rows->dialect.separator))
			continue;
		rows->match = match_row(rows, line);
		if (rows->match == MATCH_NONE && take_header(rows, line))
			continue;
		if (rows->match == MATCH_NONE)
			rows->match = match_with_next_lines(rows, line);
		if (rows->match == MATCH_NONE) {
			dialect_split(&rows->dialect, line, &rows->cells);
			match_columns(&rows->matcher, &rows->dialect, &rows->cells);
		}
		return true;
	}
	return false;
}
