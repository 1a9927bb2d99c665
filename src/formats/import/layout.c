#include "formats/import/layout.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "formats/import/contents.h"
#include "formats/import/foreign.h"

#define USUAL_SEPARATORS NAME_LIST("|", "\t", ",", ";")
/* A title may stand above the header. */
#define SEARCHED_LINES 30
#define LONGEST_HEADER_BYTES 16384
#define FEWEST_KNOWN_COLUMNS 2
/* A shorter start of a name could be that of a column which whorl does not know. */
#define SHORTEST_STUB 5

static const struct importer *const importers[] = {&nextflow_importer, &sacct_importer,
						   &snakemake_importer};

void layout_free(struct layout *layout)
{
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it loses track of a replaced layout */
	array_free(&layout->columns);
	array_free(&layout->widths);
}

void layout_split(const struct layout *layout, struct span row, struct cells *cells)
{
	if (layout->widths.count)
		cells_slice(cells, row, layout->indent, &layout->widths);
	else
		cells_split(cells, row, layout->separator, layout->has_quotes);
}

/* Whatever its case and spacing. sacct's fields may have a width, as in JobName%30. */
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

/* A header is cut to the width of its column, with no mark. */
static int column_named(const struct importer *importer, const char *cell, bool may_be_cut)
{
	for (int column = 0; column < MOST_COLUMNS && importer->columns[column]; column++)
		if (is_named(cell, importer->columns[column]))
			return column;
	may_be_cut &= strlen(cell) >= SHORTEST_STUB;
	for (int column = 0; may_be_cut && column < MOST_COLUMNS && importer->columns[column];
	     column++)
		if (!strncasecmp(cell, importer->columns[column], strlen(cell)))
			return column;
	return -1;
}

static int score(const struct layout *layout)
{
	return __builtin_popcount(layout->present);
}

/* Keeps this reading of a header, if it has more known names than `best`. */
static void try_header(struct layout *best, const struct layout *form, struct span line)
{
	CLEANUP(cells_free) struct cells cells = {0};
	struct layout layout = *form;

	layout.widths = (size_list){0};
	array_each (width, &form->widths)
		array_push(&layout.widths, {*width});
	layout_split(&layout, line, &cells);
	/* What stands beyond the dashes names no column. */
	if (layout.widths.count)
		cells.pieces.count = layout.widths.count;
	for (size_t place = 0; place < cells.pieces.count; place++) {
		const char *name = cells_take(&cells, place, place + 1);
		int number = column_named(layout.importer, name,
					  place < layout.widths.count &&
						  strlen(name) == layout.widths.items[place]);
		struct layout_column *column = array_push(&layout.columns, {.number = -1});

		snprintf(column->name, sizeof(column->name), "%s",
			 number < 0 ? name : layout.importer->columns[number]);
		if (number >= 0 && !(layout.present & COLUMN_BIT(number))) {
			column->number = number;
			layout.present |= COLUMN_BIT(number);
		}
	}
	if (score(&layout) < FEWEST_KNOWN_COLUMNS || score(&layout) <= score(best)) {
		layout_free(&layout);
		return;
	}
	array_each (column, &layout.columns)
		column->content = content_of_column(layout.importer, column->name);
	layout_free(best);
	*best = layout;
}

/* sacct quotes nothing, so a quote in its output is part of a job's name. */
static void set_separator(struct layout *layout, const char *separator, const char *text)
{
	snprintf(layout->separator, sizeof(layout->separator), "%s", separator);
	layout->has_quotes = text_is_in(separator, NAME_LIST("\t", ",", ";")) ||
			     (!separator[1] && memmem(text, strnlen(text, LONGEST_HEADER_BYTES),
						      (char[]){'"', *separator, '"'}, 3));
}

/* `sacct --delimiter` takes any text. It is what follows the header's first name. */
static void find_own_separator(struct span line, char separator[LONGEST_SEPARATOR + 1])
{
	size_t length = 0;

	while (line.start < line.end && isalpha((unsigned char)*line.start))
		line.start++;
	for (; line.start < line.end && !isalpha((unsigned char)*line.start) &&
	       length < LONGEST_SEPARATOR;
	     line.start++)
		separator[length++] = *line.start;
	separator[length] = '\0';
	/* Those are lined up, and an empty cell would be lost. */
	if (*separator == ' ' && !separator[strspn(separator, " ")] && span_has(line, "  "))
		*separator = '\0';
}

/* The line under sacct's header has a run of dashes for each column. */
static void try_lined_up(struct layout *best, struct layout layout, struct span line)
{
	struct span rule;

	do {
		rule = span_take_line(&layout.body);
		layout.header_lines++;
	} while (rule.start == rule.end && *layout.body && layout.header_lines < SEARCHED_LINES);
	layout.indent = strspn(rule.start, " ");
	if (rule.start[layout.indent] != '-' || rule.start + strspn(rule.start, "- ") < rule.end)
		return;
	for (const char *at = rule.start + layout.indent; *at == '-';) {
		size_t width = strspn(at, "-"), gap = strspn(at + width, " ");

		array_push(&layout.widths, {width + MAX(gap, 1) - 1});
		at += width + gap;
	}
	try_header(best, &layout, line);
	array_free(&layout.widths);
}

/* `above` is the number of lines before `text`. Returns the line after it. */
static const char *try_line(struct layout *best, const char *text, size_t above,
			    const struct importer *importer, const char *delimiter)
{
	struct layout layout = {
		.importer = importer, .has_header = true, .body = text, .header_lines = above + 1};
	struct span line = span_take_line(&layout.body);
	char own[LONGEST_SEPARATOR + 1];

	if (line.end - line.start > LONGEST_HEADER_BYTES)
		return layout.body;
	line.start = text_skip_byte_order_mark(line.start);
	find_own_separator(line, own);
	if (importer == &sacct_importer && !delimiter)
		try_lined_up(best, layout, line);
	for (const char *const *separator = delimiter ? NAME_LIST(delimiter)
						      : NAME_LIST("|", "\t", ",", ";", own);
	     *separator && **separator; separator++) {
		if (!span_has(line, *separator))
			continue;
		set_separator(&layout, *separator, line.start);
		try_header(best, &layout, line);
	}
	return layout.body;
}

/* Of the first lines. */
struct fit {
	int wide_enough, exact;
	int closed; /* how many more end in a separator of their own than have none */
	size_t widest;
};

static struct fit fit_of(const struct layout *layout, const char *text)
{
	CLEANUP(cells_free) struct cells cells = {0};
	size_t width = layout->columns.count;
	struct fit fit = {0};

	for (int i = 0; i < SEARCHED_LINES && *text; i++) {
		struct span line = span_take_line(&text);

		if (span_is_empty_row(line, layout->separator))
			continue;
		layout_split(layout, line, &cells);

		size_t count = cells.pieces.count;
		bool is_closed = count > width && !*cells_take(&cells, count - 1, count);

		fit.wide_enough += count >= width;
		fit.exact += count == width || (count == width + 1 && is_closed);
		fit.closed += is_closed - (count == width);
		fit.widest = MAX(fit.widest, count);
	}
	return fit;
}

static bool search_separator(struct layout *layout, const char *text, const char *delimiter,
			     struct error *error)
{
	const char *chosen = "|";
	bool has_text = false;
	struct fit best = {0};

	for (const char *const *separator = delimiter ? NAME_LIST(delimiter) : USUAL_SEPARATORS;
	     *separator; separator++) {
		set_separator(layout, *separator, text);

		struct fit fit = fit_of(layout, text);

		if ((ORDER(fit.wide_enough, best.wide_enough) ?: ORDER(fit.exact, best.exact)
							 ?: ORDER(fit.widest, best.widest)) > 0) {
			best = fit;
			chosen = *separator;
		}
	}
	set_separator(layout, chosen, text);
	array_each (column, &layout->columns)
		has_text |= column->content >= CONTENT_TAGGED_NAME;
	if (best.exact || !best.widest || (has_text && best.widest > 1)) {
		/* `sacct -p` ends each line with a separator. */
		if (best.closed > 0)
			array_push(&layout->columns, {.number = -1});
		return true;
	}
	error_set(error, "its rows have %zu cell%s, and --fields names %zu", best.widest,
		  best.widest == 1 ? "" : "s", layout->columns.count);
	return error_remedy(
		error, best.widest > 1
			       ? "Name every column in order, whether whorl uses it or not."
			       : "Give --delimiter what sacct was given. Columns that are lined "
				 "up with spaces need their header, so leave out sacct's -n.");
}

static bool name_fields(struct layout *layout, const char *text,
			const struct import_options *options, struct error *error)
{
	struct span fields = {options->fields, strchr(options->fields, '\0')};

	for (size_t i = 0; i < COUNT_OF(importers); i++)
		try_header(
			layout,
			&(struct layout){.importer = importers[i], .separator = ",", .body = text},
			fields);
	if (layout->importer)
		return search_separator(layout, text, options->delimiter, error);
	error_set(error, "--fields names no columns of sacct, Nextflow or Snakemake");
	return error_remedy(error, "Give them as they were given to `sacct -o`.");
}

static bool check_present(const struct layout *layout, unsigned wanted, struct error *error)
{
	if (layout->present & wanted)
		return true;
	error_set(error, "it has no column %s", layout->importer->columns[__builtin_ctz(wanted)]);
	return error_remedy(error, "%s", layout->importer->how_to_write);
}

static unsigned usable_time_columns(const struct layout *layout)
{
	unsigned span = layout->importer->span_columns;

	return layout->importer->time_columns & ~((layout->present & span) == span ? 0 : span);
}

static bool is_complete(const struct layout *layout)
{
	return layout->importer && layout->present & layout->importer->identity_columns &&
	       layout->present & usable_time_columns(layout);
}

bool layout_find(struct layout *layout, const char *text, const struct import_options *options,
		 struct error *error)
{
	const char *rest = text;

	*layout = (struct layout){0};
	for (size_t above = 0; above < SEARCHED_LINES && *rest && !is_complete(layout); above++) {
		const char *line = rest;

		for (size_t i = 0; i < COUNT_OF(importers); i++)
			rest = try_line(layout, line, above, importers[i], options->delimiter);
	}
	/* What stands above a header is rows, if their columns are named. */
	if (options->fields && !(is_complete(layout) && layout->widths.count)) {
		layout_free(layout);
		*layout = (struct layout){0};
		if (!name_fields(layout, text, options, error))
			return false;
	}
	if (!is_complete(layout) && foreign_name(text, error))
		return false;
	if (!layout->importer) {
		error_set(error, "it has no header of sacct, Nextflow or Snakemake, and is no "
				 "accounting log of PBS");
		return error_remedy(error, "If it was written with no header, name its columns in "
					   "order, as in --fields jobid,jobname,elapsed.");
	}
	return check_present(layout, layout->importer->identity_columns, error) &&
	       check_present(layout, usable_time_columns(layout), error);
}

bool layout_find_next(struct layout *next, const struct layout *layout, const char *text)
{
	*next = (struct layout){0};
	try_line(next, text, 0, layout->importer, NULL);
	if (is_complete(next))
		return true;
	layout_free(next);
	return false;
}
