#include "formats/import/table.h"

#include <string.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/import/contents.h"
#include "formats/import/rows.h"

struct table {
	struct reading *reading;
	struct rows rows;
	size_t remarks, first_remark, guesses;
};

static void fill_row(struct table *table, struct row *row, size_t columns)
{
	const struct layout *layout = &table->rows.layout;
	const size_t *firsts = table->rows.placer.firsts.items;

	for (size_t i = 0; i < columns; i++) {
		int number = layout->columns.items[i].number;

		if (number < 0)
			continue;

		const char *cell = cells_take(&table->rows.cells, firsts[i], firsts[i + 1]);
		size_t length = strlen(cell);

		if (layout->widths.count && length && length >= layout->widths.items[i] - 1 &&
		    cell[length - 1] == '+')
			row->stubs[number] = cell;
		else if (number == layout->importer->name_column ? *cell
								 : !text_is_in(cell, EMPTY_CELLS))
			row->cells[number] = cell;
	}
}

/* The first cell that its column does not allow, had no cell a separator in it. */
static void name_odd_cell(const struct table *table, struct error *why)
{
	const struct layout *layout = &table->rows.layout;
	size_t length = strlen(why->cause);

	for (size_t i = 0; i < layout->columns.count && i < table->rows.cells.pieces.count; i++) {
		const struct layout_column *column = &layout->columns.items[i];
		struct span cell = cells_span(&table->rows.cells, i, i + 1);

		if (content_allows(column->content, cell, layout->importer))
			continue;
		snprintf(why->cause + length, sizeof(why->cause) - length,
			 "; '%.*s' is no value of %s", (int)MIN(cell.end - cell.start, 60),
			 cell.start, column->name);
		error_remedy(why, "Correct the line or remove it.");
		return;
	}
}

static void explain_misfit(const struct table *table, enum placing placing, struct error *why)
{
	const struct layout *layout = &table->rows.layout;
	size_t count = table->rows.cells.pieces.count, width = layout->columns.count;

	if (placing == PLACING_AMBIGUOUS) {
		error_set(why, "an extra '%s' may belong to %s or to %s", layout->separator,
			  layout->columns.items[table->rows.placer.rival].name,
			  layout->columns.items[table->rows.placer.chosen].name);
		error_remedy(why, "Write the file with a delimiter that no cell has, as by `sacct "
				  "-P --delimiter='^|^'`, or with a figure between those columns.");
	} else if (table->rows.cells.is_quote_open) {
		error_set(why, "a quotation mark is never closed");
		error_remedy(why, "Close it or remove it.");
	} else if (layout->widths.count) {
		error_set(why, "its cells are not lined up under the dashes of the header");
		error_remedy(why, "Import sacct's output unedited, or write it with -P.");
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
	if (placing == PLACING_NONE && !layout->widths.count && !table->rows.cells.is_quote_open)
		name_odd_cell(table, why);
}

/*
 * Up to the first column that may hold a separator, the cells are where they seem to be. Of an
 * ambiguous row, all are but the texts.
 */
static void lose_row(struct table *table, struct row *row, enum placing placing)
{
	const struct layout *layout = &table->rows.layout;
	size_t columns = placing == PLACING_NONE ? 0 : layout->columns.count;

	while (columns < layout->columns.count && columns < table->rows.cells.pieces.count &&
	       layout->columns.items[columns].content < CONTENT_TAGGED_NAME)
		columns++;
	for (size_t i = 0; placing == PLACING_NONE && i <= columns; i++)
		table->rows.placer.firsts.items[i] = i;
	fill_row(table, row, columns);
	if (layout->importer->lose)
		layout->importer->lose(row, table->reading);
}

static void warn_of_guess(struct table *table, size_t line)
{
	const struct layout *layout = &table->rows.layout;

	if (!table->guesses++)
		log_warning("%s, line %zu: an extra '%s' is taken for part of %s, though %s could "
			    "hold it. A delimiter that no cell has would leave no doubt.",
			    table->reading->path, line, layout->separator,
			    layout->columns.items[table->rows.placer.chosen].name,
			    layout->columns.items[table->rows.placer.rival].name);
}

/* A row with a cell for each column is the importer's to judge, since it names the bad one. */
static bool is_readable(const struct table *table, enum placing placing)
{
	if (placing != PLACING_NONE)
		return placing != PLACING_AMBIGUOUS;
	return !table->rows.cells.is_quote_open &&
	       table->rows.cells.pieces.count == table->rows.layout.columns.count;
}

static void take_row(struct table *table)
{
	const struct layout *layout = &table->rows.layout;
	enum placing placing = table->rows.placing;
	size_t line = table->rows.first_line;
	struct error why;
	struct row row = {.importer = layout->importer, .error = &why};
	bool is_remark = !table->rows.cells.is_quote_open && cells_filled(&table->rows.cells) == 1;

	if (is_remark) {
		table->first_remark = table->remarks++ ? table->first_remark : line;
		/* It may be what is left of a row. */
		if (strchr("0123456789", *table->rows.start))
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
	struct table table = {.reading = reading};
	bool is_table = rows_open(&table.rows, text, &reading->options, error);

	while (is_table && rows_next(&table.rows))
		take_row(&table);
	if (is_table && table.rows.layout.importer->finish)
		table.rows.layout.importer->finish(reading);
	if (table.remarks)
		log_warning("%s: left out %zu line%s with only one cell, from line %zu",
			    reading->path, table.remarks, PLURAL(table.remarks),
			    table.first_remark);
	if (table.guesses > 1)
		log_warning("%s: read %zu more row%s in that way", reading->path, table.guesses - 1,
			    PLURAL(table.guesses - 1));
	rows_free(&table.rows);
	return is_table;
}
