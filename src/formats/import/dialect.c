#include "formats/import/dialect.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "formats/import/contents.h"
#include "formats/import/unsupported.h"

#define USUAL_SEPARATORS NAME_LIST("|", "\t", ",", ";")
/* A title may stand above the header. */
#define SEARCHED_LINES 30
#define LONGEST_HEADER_BYTES 16384
#define FEWEST_KNOWN_COLUMNS 2
/* A shorter prefix could belong to a column that whorl does not know. */
#define SHORTEST_PREFIX 5

static const struct importer *const importers[] = {&nextflow_importer, &sacct_importer,
						   &snakemake_importer};

void dialect_free(struct dialect *dialect)
{
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it loses track of a replaced dialect */
	array_free(&dialect->columns);
	array_free(&dialect->widths);
}

void dialect_split(const struct dialect *dialect, struct text_span row, struct cells *cells)
{
	if (dialect->widths.count)
		cells_slice(cells, row, dialect->indent, &dialect->widths);
	else
		cells_split(cells, row, dialect->separator, dialect->has_quotes);
}

/* Ignores case and spacing. sacct's fields may have a width, as in JobName%30. */
static bool is_named(const char *cell, const char *name)
{
	for (;; cell++, name++) {
		cell += strspn(cell, " _-#");
		name += strspn(name, "_");
		if (!*name)
			return !*cell || *cell == '%';
		if (tolower((unsigned char)*cell) != tolower((unsigned char)*name))
			return false;
	}
}

/* sacct truncates a heading to the width of its column, without a +. */
static int column_named(const struct importer *importer, const char *cell, bool may_be_truncated)
{
	for (int column = 0; column < MOST_COLUMNS && importer->columns[column]; column++)
		if (is_named(cell, importer->columns[column]))
			return column;
	may_be_truncated &= strlen(cell) >= SHORTEST_PREFIX;
	for (int column = 0; may_be_truncated && column < MOST_COLUMNS && importer->columns[column];
	     column++)
		if (!strncasecmp(cell, importer->columns[column], strlen(cell)))
			return column;
	return -1;
}

static int score(const struct dialect *dialect)
{
	return __builtin_popcount(dialect->present);
}

/* Parses the line as a header, and replaces `best` if that finds more known columns. */
static void try_header(struct dialect *best, const struct dialect *form, struct text_span line)
{
	CLEANUP(cells_free) struct cells cells = {0};
	struct dialect dialect = *form;

	dialect.widths = (size_list){0};
	array_each (width, &form->widths)
		array_push(&dialect.widths, {*width});
	dialect_split(&dialect, line, &cells);
	/* Text to the right of the dashes is not a column. */
	if (dialect.widths.count)
		cells.tokens.count = dialect.widths.count;
	for (size_t place = 0; place < cells.tokens.count; place++) {
		const char *name = cells_take(&cells, place, place + 1);
		int number = column_named(dialect.importer, name,
					  place < dialect.widths.count &&
						  strlen(name) == dialect.widths.items[place]);
		struct dialect_column *column = array_push(&dialect.columns, {.number = -1});

		snprintf(column->name, sizeof(column->name), "%s",
			 number < 0 ? name : dialect.importer->columns[number]);
		if (number >= 0 && !(dialect.present & COLUMN_BIT(number))) {
			column->number = number;
			dialect.present |= COLUMN_BIT(number);
		}
	}
	if (score(&dialect) < FEWEST_KNOWN_COLUMNS || score(&dialect) <= score(best)) {
		dialect_free(&dialect);
		return;
	}
	array_each (column, &dialect.columns)
		column->content = content_of_column(dialect.importer, column->name);
	dialect_free(best);
	*best = dialect;
}

/* sacct quotes nothing, so a quote in its output is part of a job's name. */
static void set_separator(struct dialect *dialect, const char *separator, const char *text)
{
	snprintf(dialect->separator, sizeof(dialect->separator), "%s", separator);
	dialect->has_quotes = text_is_in(separator, NAME_LIST("\t", ",", ";")) ||
			      (!separator[1] && memmem(text, strnlen(text, LONGEST_HEADER_BYTES),
						       (char[]){'"', *separator, '"'}, 3));
}

/* `sacct --delimiter` takes any text. It is what follows the header's first name. */
static void find_own_separator(struct text_span line, char separator[LONGEST_SEPARATOR + 1])
{
	size_t length = 0;

	while (line.start < line.end && isalpha((unsigned char)*line.start))
		line.start++;
	for (; line.start < line.end && !isalpha((unsigned char)*line.start) &&
	       length < LONGEST_SEPARATOR;
	     line.start++)
		separator[length++] = *line.start;
	separator[length] = '\0';
	/* These are fixed-width columns. Splitting at spaces would lose the empty cells. */
	if (*separator == ' ' && !separator[strspn(separator, " ")] && span_has(line, "  "))
		*separator = '\0';
}

/* The line under sacct's header has a run of dashes for each column. */
static void try_fixed_width(struct dialect *best, struct dialect dialect, struct text_span line)
{
	struct text_span rule;

	do {
		rule = span_take_line(&dialect.body);
		dialect.header_lines++;
	} while (rule.start == rule.end && *dialect.body && dialect.header_lines < SEARCHED_LINES);
	dialect.indent = strspn(rule.start, " ");
	if (rule.start[dialect.indent] != '-' || rule.start + strspn(rule.start, "- ") < rule.end)
		return;
	for (const char *at = rule.start + dialect.indent; *at == '-';) {
		size_t width = strspn(at, "-"), gap = strspn(at + width, " ");

		array_push(&dialect.widths, {width + MAX(gap, 1) - 1});
		at += width + gap;
	}
	try_header(best, &dialect, line);
	array_free(&dialect.widths);
}

/* `above` is the number of lines before `text`. Returns the line after it. */
static const char *try_line(struct dialect *best, const char *text, size_t above,
			    const struct importer *importer, const char *delimiter)
{
	struct dialect dialect = {
		.importer = importer, .has_header = true, .body = text, .header_lines = above + 1};
	struct text_span line = span_take_line(&dialect.body);
	char own[LONGEST_SEPARATOR + 1];

	if (line.end - line.start > LONGEST_HEADER_BYTES)
		return dialect.body;
	line.start = text_skip_byte_order_mark(line.start);
	find_own_separator(line, own);
	if (importer == &sacct_importer && !delimiter)
		try_fixed_width(best, dialect, line);
	for (const char *const *separator = delimiter ? NAME_LIST(delimiter)
						      : NAME_LIST("|", "\t", ",", ";", own);
	     *separator && **separator; separator++) {
		if (!span_has(line, *separator))
			continue;
		set_separator(&dialect, *separator, line.start);
		try_header(best, &dialect, line);
	}
	return dialect.body;
}

/* How well a separator fits the first lines. */
struct separator_fit {
	int wide_enough, exact;
	int closed; /* lines with a trailing separator, minus lines without */
	size_t widest;
};

static struct separator_fit fit_of(const struct dialect *dialect, const char *text)
{
	CLEANUP(cells_free) struct cells cells = {0};
	size_t width = dialect->columns.count;
	struct separator_fit fit = {0};

	for (int i = 0; i < SEARCHED_LINES && *text; i++) {
		struct text_span line = span_take_line(&text);

		if (span_is_empty_row(line, dialect->separator))
			continue;
		dialect_split(dialect, line, &cells);

		size_t count = cells.tokens.count;
		bool is_closed = count > width && !*cells_take(&cells, count - 1, count);

		fit.wide_enough += count >= width;
		fit.exact += count == width || (count == width + 1 && is_closed);
		fit.closed += is_closed - (count == width);
		fit.widest = MAX(fit.widest, count);
	}
	return fit;
}

static bool search_separator(struct dialect *dialect, const char *text, const char *delimiter,
			     struct error *error)
{
	const char *chosen = "|";
	bool has_text = false;
	struct separator_fit best = {0};

	for (const char *const *separator = delimiter ? NAME_LIST(delimiter) : USUAL_SEPARATORS;
	     *separator; separator++) {
		set_separator(dialect, *separator, text);

		struct separator_fit fit = fit_of(dialect, text);

		if ((ORDER(fit.wide_enough, best.wide_enough) ?: ORDER(fit.exact, best.exact)
							 ?: ORDER(fit.widest, best.widest)) > 0) {
			best = fit;
			chosen = *separator;
		}
	}
	set_separator(dialect, chosen, text);
	array_each (column, &dialect->columns)
		has_text |= column->content >= CONTENT_TAGGED_NAME;
	if (best.exact || !best.widest || (has_text && best.widest > 1)) {
		/* `sacct -p` ends each line with a separator. */
		if (best.closed > 0)
			array_push(&dialect->columns, {.number = -1});
		return true;
	}
	error_set(error, "its rows have %zu cell%s, and --fields names %zu", best.widest,
		  best.widest == 1 ? "" : "s", dialect->columns.count);
	return error_remedy(
		error, best.widest > 1 ? "Name every column in order, whether whorl uses it or not."
				       : "Pass the --delimiter that sacct was given. Fixed-width "
					 "columns need their header, so leave out sacct's -n.");
}

static bool name_fields(struct dialect *dialect, const char *text,
			const struct import_options *options, struct error *error)
{
	struct text_span fields = {options->fields, strchr(options->fields, '\0')};

	for (size_t i = 0; i < COUNT_OF(importers); i++)
		try_header(
			dialect,
			&(struct dialect){.importer = importers[i], .separator = ",", .body = text},
			fields);
	if (dialect->importer)
		return search_separator(dialect, text, options->delimiter, error);
	error_set(error, "--fields names no columns of sacct, Nextflow or Snakemake");
	return error_remedy(error, "Give them as they were given to `sacct -o`.");
}

static bool check_present(const struct dialect *dialect, unsigned wanted, struct error *error)
{
	if (dialect->present & wanted)
		return true;
	error_set(error, "it has no column %s", dialect->importer->columns[__builtin_ctz(wanted)]);
	return error_remedy(error, "%s", dialect->importer->how_to_write);
}

static unsigned usable_time_columns(const struct dialect *dialect)
{
	unsigned span = dialect->importer->span_columns;

	return dialect->importer->time_columns & ~((dialect->present & span) == span ? 0 : span);
}

static bool is_complete(const struct dialect *dialect)
{
	return dialect->importer && dialect->present & dialect->importer->identity_columns &&
	       dialect->present & usable_time_columns(dialect);
}

bool dialect_find(struct dialect *dialect, const char *text, const struct import_options *options,
		  struct error *error)
{
	const char *rest = text;

	*dialect = (struct dialect){0};
	for (size_t above = 0; above < SEARCHED_LINES && *rest && !is_complete(dialect); above++) {
		const char *line = rest;

		for (size_t i = 0; i < COUNT_OF(importers); i++)
			rest = try_line(dialect, line, above, importers[i], options->delimiter);
	}
	/* With --fields, the lines above a header are rows too. */
	if (options->fields && !(is_complete(dialect) && dialect->widths.count)) {
		dialect_free(dialect);
		*dialect = (struct dialect){0};
		if (!name_fields(dialect, text, options, error))
			return false;
	}
	if (!is_complete(dialect) && unsupported_identify(text, error))
		return false;
	if (!dialect->importer) {
		error_set(error, "it has no header of sacct, Nextflow or Snakemake, and is not a "
				 "PBS accounting log");
		return error_remedy(error, "If it was written with no header, name its columns in "
					   "order, as in --fields jobid,jobname,elapsed.");
	}
	return check_present(dialect, dialect->importer->identity_columns, error) &&
	       check_present(dialect, usable_time_columns(dialect), error);
}

bool dialect_find_next(struct dialect *next, const struct dialect *dialect, const char *text)
{
	*next = (struct dialect){0};
	try_line(next, text, 0, dialect->importer, NULL);
	if (is_complete(next))
		return true;
	dialect_free(next);
	return false;
}
