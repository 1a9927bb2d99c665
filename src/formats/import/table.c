#include "formats/import/table.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/import/contents.h"
#include "formats/import/placing.h"

/* These two keep the time linear in a file that is all bad rows. */
#define MOST_LINES_IN_A_ROW 5000
#define MOST_TRIES_FOR_A_ROW 200

struct table {
	struct reading *reading;
	struct layout layout;
	struct placer placer;
	struct cells cells, ahead;
	const char *rest;
	size_t line;	      /* the last that was read */
	const char *hopeless; /* no row of several lines begins before this */
	size_t remarks, first_remark, guesses;
};

static void table_free(struct table *table)
{
	layout_free(&table->layout);
	placer_free(&table->placer);
	cells_free(&table->cells);
	cells_free(&table->ahead);
}

/* `sacct -p` ends each line with a separator, which a list of fields does not show. */
static void split(const struct layout *layout, struct span row, struct cells *cells)
{
	layout_split(layout, row, cells);

	size_t count = cells->pieces.count;

	if (!layout->has_header && count > layout->columns.count &&
	    cells->pieces.items[count - 1].from == cells->pieces.items[count - 1].to &&
	    count == layout->columns.count + 1)
		cells->pieces.count--;
}

/* Once, and only for a file that needs it. */
static void learn_words(struct table *table)
{
	table->placer.known_words = json_object();
	for (const char *rest = table->layout.body; *rest;) {
		split(&table->layout, span_take_line(&rest), &table->ahead);
		if (placing_is_plain(&table->layout, &table->ahead))
			placer_learn(&table->placer, &table->layout, &table->ahead);
	}
}

static enum placing place_cells(struct table *table)
{
	struct cells *cells = &table->cells;
	enum placing placing = placing_find(&table->placer, &table->layout, cells);

	if (placing != PLACING_SURE && placing != PLACING_NONE && !table->placer.known_words) {
		learn_words(table);
		placing = placing_find(&table->placer, &table->layout, cells);
	}
	return placing;
}

static enum placing place(struct table *table, struct span row)
{
	const struct layout *layout = &table->layout;
	size_t length = strlen(layout->separator);

	split(layout, row, &table->cells);

	enum placing placing = place_cells(table);

	if (placing == PLACING_NONE && !layout->has_header &&
	    table->cells.pieces.count > layout->columns.count &&
	    !strncmp(row.end - length, layout->separator, length)) {
		table->cells.pieces.count--;
		placing = place_cells(table);
	}
	/* A quote in a script is no spreadsheet's. */
	if (placing == PLACING_NONE && layout->has_quotes && *layout->separator == '\t' &&
	    span_has(row, "\"")) {
		cells_split(&table->cells, row, layout->separator, false);
		placing = place_cells(table);
	}
	return placing;
}

static bool begins_row(struct table *table, struct span line)
{
	CLEANUP(layout_free) struct layout next = {0};

	if (!table->layout.widths.count && !span_has(line, table->layout.separator))
		return false;
	split(&table->layout, line, &table->ahead);
	return placing_opens_row(&table->layout, &table->ahead) ||
	       placing_find(&table->placer, &table->layout, &table->ahead) != PLACING_NONE ||
	       layout_find_next(&next, &table->layout, line.start);
}

/* Where the id follows the submit line, the last line of that may look like a whole row. */
static bool breaks_off_before_id(struct table *table, struct span row)
{
	const struct cells *cells = &table->ahead;
	bool has_command = false;

	array_each (column, &table->layout.columns) {
		if (column->content == CONTENT_JOB_ID)
			return false;
		if (column->content != CONTENT_SUBMIT_LINE)
			continue;
		split(&table->layout, row, &table->ahead);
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
static enum placing place_with_next_lines(struct table *table, struct span row)
{
	const char *rest = table->rest;
	bool goes_on = breaks_off_before_id(table, row);

	if (row.start < table->hopeless)
		return PLACING_NONE;
	for (size_t lines = 1, tries = 0;
	     *rest && lines < MOST_LINES_IN_A_ROW && tries < MOST_TRIES_FOR_A_ROW; lines++) {
		struct span line = span_take_line(&rest);

		if (!goes_on && begins_row(table, line)) {
			rest = line.start;
			break;
		}
		if (!span_has(line, table->layout.separator) && !span_has(line, "\""))
			continue;
		tries++;

		enum placing placing = place(table, (struct span){row.start, line.end});

		if (placing != PLACING_NONE) {
			table->rest = rest;
			table->line += lines;
			return placing;
		}
		/* With few lines to go through, each may try again. */
		if (tries * lines >= MOST_TRIES_FOR_A_ROW)
			table->hopeless = line.start;
	}
	if (rest - row.start > MOST_LINES_IN_A_ROW)
		table->hopeless = rest;
	return PLACING_NONE;
}

static void fill_row(struct table *table, struct row *row, size_t columns)
{
	const struct layout *layout = &table->layout;
	const size_t *firsts = table->placer.firsts.items;

	for (size_t i = 0; i < columns; i++) {
		int number = layout->columns.items[i].number;

		if (number < 0)
			continue;

		const char *cell = cells_take(&table->cells, firsts[i], firsts[i + 1]);
		size_t length = strlen(cell);

		if (layout->widths.count && length && length >= layout->widths.items[i] - 1 &&
		    cell[length - 1] == '+')
			row->stubs[number] = cell;
		else if (number == layout->importer->name_column ? *cell
								 : !text_is_in(cell, EMPTY_CELLS))
			row->cells[number] = cell;
	}
}

static void explain_misfit(const struct table *table, enum placing placing, struct error *why)
{
	const struct layout *layout = &table->layout;
	size_t count = table->cells.pieces.count, width = layout->columns.count;

	if (placing == PLACING_AMBIGUOUS) {
		error_set(why, "an extra '%s' may belong to %s or to %s", layout->separator,
			  layout->columns.items[table->placer.rival].name,
			  layout->columns.items[table->placer.chosen].name);
		error_remedy(why, "Write the file with a delimiter that no cell has, as by `sacct "
				  "-P --delimiter='^|^'`, or with a figure between those columns.");
	} else if (table->cells.is_quote_open) {
		error_set(why, "a quotation mark is never closed");
		error_remedy(why, "Close it or remove it.");
	} else if (count > width && !layout->has_header) {
		error_set(why, "there are %zu cells, and --fields names %zu", count, width);
		error_remedy(why, "Name every column in order, whether whorl uses it or not.");
	} else if (count > width) {
		error_set(why,
			  "there are %zu cells for %zu columns, and no column can hold an "
			  "extra '%s'",
			  count, width, layout->separator);
		error_remedy(why, "Correct the line or remove it.");
	} else {
		error_set(why, "there are %zu cells for %zu columns", count, width);
		error_remedy(why, "Complete the line or remove it. It may have been cut short.");
	}
}

/*
 * Up to the first column that may hold a separator, the cells are where they seem to be. Of an
 * ambiguous row, all are but the texts.
 */
static void lose_row(struct table *table, struct row *row, enum placing placing)
{
	const struct layout *layout = &table->layout;
	size_t columns = placing == PLACING_NONE ? 0 : layout->columns.count;

	while (columns < layout->columns.count && columns < table->cells.pieces.count &&
	       layout->columns.items[columns].content < CONTENT_TAGGED_NAME)
		columns++;
	for (size_t i = 0; placing == PLACING_NONE && i <= columns; i++)
		table->placer.firsts.items[i] = i;
	fill_row(table, row, columns);
	if (layout->importer->lose)
		layout->importer->lose(row, table->reading);
}

static void warn_of_guess(struct table *table, size_t line)
{
	const struct layout *layout = &table->layout;

	if (!table->guesses++)
		log_warning("%s, line %zu: an extra '%s' is taken for part of %s, though %s could "
			    "hold it. A delimiter that no cell has would leave no doubt.",
			    table->reading->path, line, layout->separator,
			    layout->columns.items[table->placer.chosen].name,
			    layout->columns.items[table->placer.rival].name);
}

static bool take_header(struct table *table, struct span line)
{
	struct layout next;

	if (!layout_find_next(&next, &table->layout, line.start))
		return false;
	layout_free(&table->layout);
	table->layout = next;
	table->rest = next.body;
	table->line += next.header_lines - 1;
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
static bool may_begin_row(struct table *table, struct span line)
{
	if (begins_row(table, line))
		return true;
	if (table->layout.columns.items->content == CONTENT_JOB_ID)
		return false;
	split(&table->layout, line, &table->ahead);
	return table->ahead.pieces.count > open_end_of(&table->layout);
}

/* Such a row goes on up to the next. */
static enum placing place_up_to_next_row(struct table *table, struct span row)
{
	const char *rest = table->rest, *after = NULL;
	size_t taken = 0;

	for (size_t lines = 1; *rest && lines < MOST_LINES_IN_A_ROW && row.start >= table->hopeless;
	     lines++) {
		struct span line = span_take_line(&rest);

		if (may_begin_row(table, line))
			break;
		if (line.start < line.end) {
			row.end = line.end;
			after = rest;
			taken = lines;
		}
	}

	enum placing placing = after ? place(table, row) : PLACING_NONE;

	if (placing != PLACING_NONE) {
		table->rest = after;
		table->line += taken;
	} else if (after) {
		table->hopeless = after;
	}
	return placing;
}

static enum placing place_row(struct table *table, struct span line)
{
	enum placing placing =
		open_end_of(&table->layout) ? place_up_to_next_row(table, line) : PLACING_NONE;

	return placing == PLACING_NONE ? place(table, line) : placing;
}

/* A row with a cell for each column is the importer's to judge, since it names the bad one. */
static bool is_readable(const struct table *table, enum placing placing)
{
	if (placing != PLACING_NONE)
		return placing != PLACING_AMBIGUOUS;
	return !table->cells.is_quote_open &&
	       table->cells.pieces.count == table->layout.columns.count;
}

static void take_row(struct table *table, struct span text)
{
	const struct layout *layout = &table->layout;
	size_t line = table->line;
	struct error why;
	struct row row = {.importer = layout->importer, .error = &why};
	enum placing placing = place_row(table, text);

	if (placing == PLACING_NONE && take_header(table, text))
		return;
	if (placing == PLACING_NONE)
		placing = place_with_next_lines(table, text);
	if (placing == PLACING_NONE) {
		split(layout, text, &table->cells);
		placing_find(&table->placer, layout, &table->cells);
	}

	bool is_remark = !table->cells.is_quote_open && cells_filled(&table->cells) == 1;

	if (is_remark) {
		table->first_remark = table->remarks++ ? table->first_remark : line;
		/* It may be what is left of a row. */
		if (strchr("0123456789", *text.start))
			lose_row(table, &row, placing);
	} else if (is_readable(table, placing)) {
		if (placing == PLACING_LIKELY)
			warn_of_guess(table, line);
		fill_row(table, &row, layout->columns.count);
		layout->importer->take(&row, table->reading);
		if (row.is_wrong)
			reading_skip(table->reading, line, &why);
	} else {
		explain_misfit(table, placing, &why);
		reading_skip(table->reading, line, &why);
		lose_row(table, &row, placing);
	}
}

bool table_import(struct reading *reading, const char *text, struct error *error)
{
	CLEANUP(table_free) struct table table = {.reading = reading, .hopeless = text};

	if (!layout_find(&table.layout, text, &reading->options, error))
		return false;
	table.rest = table.layout.body;
	table.line = table.layout.header_lines;
	while (*table.rest) {
		struct span line = span_take_line(&table.rest);

		table.line++;
		if (!span_is_empty_row(line, table.layout.separator))
			take_row(&table, line);
	}
	if (table.layout.importer->finish)
		table.layout.importer->finish(reading);
	if (table.remarks)
		log_warning("%s: left out %zu line%s with only one cell, from line %zu",
			    reading->path, table.remarks, PLURAL(table.remarks),
			    table.first_remark);
	if (table.guesses > 1)
		log_warning("%s: read %zu more row%s in that way", reading->path, table.guesses - 1,
			    PLURAL(table.guesses - 1));
	return true;
}
