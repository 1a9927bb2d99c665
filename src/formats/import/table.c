#include "formats/import/table.h"

#include <string.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/import/contents.h"
#include "formats/import/rows.h"

struct table_reader {
	struct import_state *import;
	struct rows rows;
	size_t comments, first_comment, guesses;
};

static void fill_row(struct table_reader *table, struct row *row, size_t columns)
{
	const struct dialect *dialect = &table->rows.dialect;
	const size_t *firsts = table->rows.matcher.firsts.items;

	for (size_t i = 0; i < columns; i++) {
		int number = dialect->columns.items[i].number;

		if (number < 0)
			continue;

		const char *cell = cells_take(&table->rows.cells, firsts[i], firsts[i + 1]);
		size_t length = strlen(cell);

		if (dialect->widths.count && length && length >= dialect->widths.items[i] - 1 &&
		    cell[length - 1] == '+')
			row->truncated[number] = cell;
		else if (number == dialect->importer->name_column ? *cell
								  : !text_is_in(cell, EMPTY_CELLS))
			row->cells[number] = cell;
	}
}

/* Adds the first invalid cell to the message, taking each token as one cell. */
static void name_invalid_cell(const struct table_reader *table, struct error *why)
{
	const struct dialect *dialect = &table->rows.dialect;
	size_t length = strlen(why->cause);

	for (size_t i = 0; i < dialect->columns.count && i < table->rows.cells.tokens.count; i++) {
		const struct dialect_column *column = &dialect->columns.items[i];
		struct text_span cell = cells_span(&table->rows.cells, i, i + 1);

		if (content_allows(column->content, cell, dialect->importer))
			continue;
		snprintf(why->cause + length, sizeof(why->cause) - length,
			 "; '%.*s' is not a valid %s", (int)MIN(cell.end - cell.start, 60),
			 cell.start, column->name);
		error_remedy(why, "Correct the line or remove it.");
		return;
	}
}

static void explain_mismatch(const struct table_reader *table, enum match_result match,
			     struct error *why)
{
	const struct dialect *dialect = &table->rows.dialect;
	size_t count = table->rows.cells.tokens.count, width = dialect->columns.count;

	if (match == MATCH_AMBIGUOUS) {
		error_set(why, "an extra '%s' may belong to %s or to %s", dialect->separator,
			  dialect->columns.items[table->rows.matcher.rival].name,
			  dialect->columns.items[table->rows.matcher.chosen].name);
		error_remedy(why, "Use a delimiter that no cell contains, as with `sacct -P "
				  "--delimiter='^|^'`, or put a numeric column between those two.");
	} else if (table->rows.cells.is_quote_open) {
		error_set(why, "a quotation mark is never closed");
		error_remedy(why, "Close it or remove it.");
	} else if (dialect->widths.count) {
		error_set(why, "its cells are not lined up under the dashes of the header");
		error_remedy(why, "Import sacct's output unedited, or write it with -P.");
	} else if (count > width && !dialect->has_header) {
		error_set(why, "there are %zu cells, and --fields names %zu", count, width);
		error_remedy(why, "Name every column in order, whether whorl uses it or not.");
	} else if (count > width) {
		error_set(why,
			  "there are %zu cells for %zu columns, and no column can hold an "
			  "extra '%s'",
			  count, width, dialect->separator);
		error_remedy(why, "Correct the line or remove it.");
	} else {
		error_set(why, "there are %zu cells for %zu columns", count, width);
		error_remedy(why, "Complete the line or remove it. It may have been truncated.");
	}
	if (match == MATCH_NONE && !dialect->widths.count && !table->rows.cells.is_quote_open)
		name_invalid_cell(table, why);
}

/*
 * The cells of an unmatched row are reliable up to the first column that may contain a separator.
 * In an ambiguous row, all but the free text is reliable.
 */
static void pass_on_bad_row(struct table_reader *table, struct row *row, enum match_result match)
{
	const struct dialect *dialect = &table->rows.dialect;
	size_t columns = match == MATCH_NONE ? 0 : dialect->columns.count;

	while (columns < dialect->columns.count && columns < table->rows.cells.tokens.count &&
	       dialect->columns.items[columns].content < CONTENT_TAGGED_NAME)
		columns++;
	for (size_t i = 0; match == MATCH_NONE && i <= columns; i++)
		table->rows.matcher.firsts.items[i] = i;
	fill_row(table, row, columns);
	if (dialect->importer->note_bad_row)
		dialect->importer->note_bad_row(row, table->import);
}

static void warn_of_guess(struct table_reader *table, size_t line)
{
	const struct dialect *dialect = &table->rows.dialect;

	if (!table->guesses++)
		log_warning("%s, line %zu: an extra '%s' is assumed to be part of %s, but could "
			    "belong to %s. To be sure, use a delimiter that no cell contains.",
			    table->import->path, line, dialect->separator,
			    dialect->columns.items[table->rows.matcher.chosen].name,
			    dialect->columns.items[table->rows.matcher.rival].name);
}

/* A row with the right number of cells goes to the importer, which can name the bad cell. */
static bool is_readable(const struct table_reader *table, enum match_result match)
{
	if (match != MATCH_NONE)
		return match != MATCH_AMBIGUOUS;
	return !table->rows.cells.is_quote_open &&
	       table->rows.cells.tokens.count == table->rows.dialect.columns.count;
}

static void take_row(struct table_reader *table)
{
	const struct dialect *dialect = &table->rows.dialect;
	enum match_result match = table->rows.match;
	size_t line = table->rows.first_line;
	struct error why;
	struct row row = {.importer = dialect->importer, .error = &why};
	bool is_comment = !table->rows.cells.is_quote_open && cells_filled(&table->rows.cells) == 1;

	if (is_comment) {
		table->first_comment = table->comments++ ? table->first_comment : line;
		/* It may be what is left of a row. */
		if (strchr("0123456789", *table->rows.start))
			pass_on_bad_row(table, &row, match);
	} else if (is_readable(table, match)) {
		if (match == MATCH_LIKELY)
			warn_of_guess(table, line);
		fill_row(table, &row, dialect->columns.count);
		dialect->importer->take(&row, table->import);
		if (row.is_invalid)
			import_skip_row(table->import, line, &why);
	} else {
		explain_mismatch(table, match, &why);
		import_skip_row(table->import, line, &why);
		pass_on_bad_row(table, &row, match);
	}
}

bool table_import(struct import_state *import, const char *text, struct error *error)
{
	struct table_reader table = {.import = import};
	bool is_table = rows_open(&table.rows, text, &import->options, error);

	while (is_table && rows_next(&table.rows))
		take_row(&table);
	if (is_table && table.rows.dialect.importer->finish)
		table.rows.dialect.importer->finish(import);
	if (table.comments)
		log_warning("%s: left out %zu line%s with only one cell, from line %zu",
			    import->path, table.comments, PLURAL(table.comments),
			    table.first_comment);
	if (table.guesses > 1)
		log_warning("%s: read %zu more row%s in that way", import->path, table.guesses - 1,
			    PLURAL(table.guesses - 1));
	rows_free(&table.rows);
	return is_table;
}
