#include "formats/import/import.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "formats/import/layout.h"

#define LARGEST_FILE_MIB 512
#define EMPTY_CELLS NAME_LIST("", "-", "NA", "N/A", "NaN", "nan")

/* Neither tool quotes a name that has the separator in it. */
static bool fit_width(const struct layout *layout, struct records *records, struct error *error)
{
	size_t count = records->cells.count;
	int name_place = layout->places[layout->importer->name_column];

	if (records->is_quote_open) {
		error_set(error, "a quotation mark is never closed");
		return error_remedy(error, "Close it or remove it.");
	}
	if (count == layout->width || (!layout->header_line && count == layout->width + 1 &&
				       !*records->cells.items[count - 1]))
		return true;
	if (count > layout->width && name_place >= 0) {
		records_join(records, name_place, count - layout->width);
		return true;
	}
	error_set(error, "there are %zu cells for %zu columns", count, layout->width);
	return error_remedy(error, "Complete the line or remove it. It may have been cut short, or "
				   "broken by a script's newline.");
}

static bool take_record(const struct layout *layout, struct records *records, struct map *pending,
			struct past_runs *history, struct error *error)
{
	struct row row = {.importer = layout->importer, .error = error};

	if (!fit_width(layout, records, error))
		return false;
	for (int column = 0; column < MOST_COLUMNS; column++) {
		int place = layout->places[column];
		const char *cell = place < 0 ? "" : records->cells.items[place];
		bool is_name = column == layout->importer->name_column;

		row.cells[column] =
			(is_name ? !*cell : text_is_in(cell, EMPTY_CELLS)) ? NULL : cell;
	}
	layout->importer->take(&row, pending, history);
	return !row.is_wrong;
}

static bool is_remark(const struct records *records)
{
	return !records->is_quote_open && records_filled_cells(records) == 1;
}

bool import_text(struct past_runs *history, const char *text, const char *name, const char *fields,
		 struct error *error)
{
	struct layout layout;

	text = text_skip_byte_order_mark(text);
	if (!layout_find(&layout, text, fields, error))
		return error_wrap(error, "cannot import '%s'", name);

	CLEANUP(records_close) struct records records;
	struct map pending = {0};
	size_t remarks = 0, first_remark = 0;
	bool is_right = true;

	records_open(&records, text, layout.separator, layout.has_quotes);
	while (is_right && records_next(&records)) {
		if (records.line <= layout.header_line || layout_is_header(&layout, &records))
			continue;
		if (!is_remark(&records))
			is_right = take_record(&layout, &records, &pending, history, error);
		else if (!remarks++)
			first_remark = records.line;
	}
	if (layout.importer->finish)
		layout.importer->finish(&pending, history);
	if (is_right && remarks)
		log_warning("%s: left out %zu line%s with only one cell, from line %zu", name,
			    remarks, remarks == 1 ? "" : "s", first_remark);
	return is_right || error_wrap(error, "%s, line %zu", name, records.line);
}

bool import_file(struct past_runs *history, const char *path, const char *fields,
		 struct error *error)
{
	size_t size;
	AUTO_FREE char *text = file_read(path, (size_t)LARGEST_FILE_MIB << 20, &size);

	if (!text && errno == EFBIG) {
		error_set(error, "'%s' has over %d MiB", path, LARGEST_FILE_MIB);
		return error_remedy(error, "Write a file for each month, and name them all.");
	}
	if (!text) {
		error_system(error, "cannot read '%s'", path);
		return error_remedy(error, "Name a Nextflow trace, or the output of `sacct -P`.");
	}
	if (strlen(text) != size) {
		error_set(error,
			  "'%s' is not plain text; it may be UTF-16, compressed or a workbook",
			  path);
		return error_remedy(error, "Unpack it, or save it as CSV in UTF-8.");
	}
	return import_text(history, text, path, fields, error);
}
