#include "report/files.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/table.h"

#define LONGEST_CELL 23
#define LONGEST_NAME 12
#define LONGEST_HEADING 31
#define LEAST_PATH_COLUMNS 28
#define LEAST_CALLED_PATH_COLUMNS 20
#define MOST_CALLERS 5

/* The columns chosen for one listing. The three arrays run in parallel. */
struct file_view {
	const struct file_listing *listing;
	size_t count;
	const struct file_column *sources[TABLE_MAX_COLUMNS];
	struct table_column columns[TABLE_MAX_COLUMNS];
	char headings[TABLE_MAX_COLUMNS][LONGEST_HEADING + 1];
};

static void put_list(struct table_row *row, const file_column_items *items)
{
	table_begin_list(row);
	array_each (item, items) {
		table_begin_record(row);
		for (size_t i = 0; i < COUNT_OF(item->fields) && item->fields[i].key; i++)
			table_field(row, item->fields[i].key, item->fields[i].text,
				    item->fields[i].number);
	}
	table_end_list(row);
}

static void fill_data(struct table_row *row, size_t index, const void *context)
{
	const struct file_view *view = context;
	file_column_items items = {0};
	struct file_sums sums;

	file_group_sum(view->listing->table, view->listing->entries.items[index].group, &sums);
	for (size_t i = 0; i < view->count; i++) {
		const struct file_column *column = view->sources[i];

		if (column->type == COLUMN_TEXT) {
			AUTO_FREE char *text = file_column_text(column, &sums);

			table_text(row, text);
		} else if (column->type != COLUMN_LIST) {
			double number = file_column_number(column, &sums);

			if (column->type == COLUMN_FLAG)
				table_flag(row, (struct flag){!isnan(number), number > 0});
			else
				table_number(row, number >= 0 && number < 0x1p63 ? number : NAN);
		} else if (file_column_list(column, &sums, &items)) {
			put_list(row, &items);
		} else {
			table_text(row, NULL);
		}
	}
	array_free(&items);
}

/* The first item, and how many more there are. */
static char *list_summary(const struct file_column *column, const struct file_sums *sums)
{
	file_column_items items = {0};

	if (!file_column_list(column, sums, &items) || !items.count) {
		array_free(&items);
		return NULL;
	}

	const struct file_column_field *first = items.items->fields;
	AUTO_FREE char *name = text_abridged(first->text, LONGEST_NAME);
	AUTO_FREE char *detail = first[1].text ? alloc_printf(" %s", first[1].text)
					       : alloc_printf("[%.0f]", first[1].number);
	char *cell = items.count > 1 ? alloc_printf("%s%s +%zu", name, detail, items.count - 1)
				     : alloc_printf("%s%s", name, detail);

	array_free(&items);
	return cell;
}

/* Zero is left blank, so that a column of zeroes can be dropped. What is unknown shows as "?". */
static void show_number(struct table_row *row, enum file_column_type type, double number)
{
	table_number(row, number == 0 && type != COLUMN_SHARE ? NAN : number);
	if (isnan(number))
		table_show(row, "?");
	else if (type == COLUMN_FLAG && number)
		table_show(row, "yes");
	else if ((type == COLUMN_SECONDS || type == COLUMN_TIMESTAMP) && number && number < 1e-4)
		table_show(row, "<0.1 ms");
}

static void fill_text(struct table_row *row, size_t index, const void *context)
{
	const struct file_view *view = context;
	struct file_sums sums;

	file_group_sum(view->listing->table, view->listing->entries.items[index].group, &sums);
	for (size_t i = 0; i < view->count; i++) {
		const struct file_column *column = view->sources[i];

		if (column->type != COLUMN_TEXT && column->type != COLUMN_LIST) {
			show_number(row, column->type, file_column_number(column, &sums));
			continue;
		}

		AUTO_FREE char *text = (column->type == COLUMN_TEXT ? file_column_text
								    : list_summary)(column, &sums);
		bool names_lost_records = i + 1 == view->count && !sums.group.count;

		table_text(row, text && *text ? text : names_lost_records ? LOST_PATH : NULL);
	}
}

static void show(struct file_view *view, const char *key, const char *heading, bool is_needed)
{
	static const enum unit units[] = {[COLUMN_BYTES] = UNIT_OF_BYTES,
					  [COLUMN_SECONDS] = UNIT_OF_SECONDS,
					  [COLUMN_TIMESTAMP] = UNIT_OF_SECONDS,
					  [COLUMN_SHARE] = UNIT_OF_SHARE};
	const struct file_column *source = file_column_find(key);
	char *capitals = view->headings[view->count];

	for (size_t i = 0; heading[i] && i < LONGEST_HEADING; i++)
		capitals[i] = toupper(heading[i]);
	view->sources[view->count] = source;
	view->columns[view->count++] = (struct table_column){
		.heading = capitals,
		.unit = units[source->type],
		.max_width = LONGEST_CELL,
		.is_optional = !is_needed && source != view->listing->query->order};
}

static void choose_text_columns(struct file_view *view, const struct file_query *query)
{
	bool has_path = query->grouping != BY_PROCESS;
	const char *last = has_path ? "path" : "command";
	bool shows_order = !query->order || query->order == file_column_find(last);

	if (query->only_failed) {
		show(view, "failed_calls", "failed", true);
		show(view, "failures", "failure", true);
		show(view, "time_s", "time", false);
	} else if (query->grouping & BY_CONTENT) {
		show(view, "writers", "writer", true);
		show(view, "readers", "reader", true);
		show(view, "write_bytes", "written", false);
		show(view, "read_bytes", "read", false);
	} else {
		show(view, "time_s", "time", false);
		show(view, "read_bytes", "read", false);
		show(view, "write_bytes", "written", false);
		show(view, "calls", "calls", false);
		show(view, "opens", "opens", false);
		show(view, "failed_calls", "failed", false);
	}
	if (query->grouping & (BY_DIRECTORY | BY_MOUNT) || !has_path)
		show(view, "path_count", "paths", false);
	if (query->grouping & BY_MOUNT)
		show(view, "fs_type", "type", true);
	if (query->grouping & BY_PROCESS)
		show(view, "pid", "pid", true);
	if (query->grouping & BY_PROCESS && has_path)
		show(view, "program", "program", true);
	for (size_t i = 0; i < view->count; i++)
		shows_order |= view->sources[i] == query->order;
	if (!shows_order)
		show(view, query->order->key, query->order->key, true);
	show(view, last, last, true);
}

static void choose_data_columns(struct file_view *view, const struct file_query *query)
{
	for (const struct file_column *column = file_columns;
	     column < file_columns + file_column_count; column++) {
		if (column->is_summary || !file_column_applies(column, query->grouping))
			continue;
		view->sources[view->count] = column;
		view->columns[view->count++].name = column->key;
	}
}

/* A row has no room for these names, so the first rows' callers get a table of their own. */
static void print_callers(const struct file_listing *listing, FILE *stream)
{
	struct file_listing first = *listing;
	struct file_view view = {.listing = &first};
	struct file_entry entries[MOST_CALLERS];
	struct file_sums sums;

	first.entries.items = entries;
	first.entries.count = 0;
	for (size_t i = 0; i < listing->entries.count && first.entries.count < MOST_CALLERS &&
			   listing->table->callers.samples.count;
	     i++) {
		file_group_sum(listing->table, listing->entries.items[i].group, &sums);

		AUTO_FREE char *function = file_column_text(file_column_find("function"), &sums);

		if (function)
			entries[first.entries.count++] = listing->entries.items[i];
	}
	if (!first.entries.count)
		return;

	const char *last = listing->query->grouping == BY_PROCESS ? "command" : "path";

	show(&view, "program", "called by", true);
	show(&view, "function", "function", true);
	show(&view, "source", "source", false);
	show(&view, last, last, true);
	fputc('\n', stream);
	table_print(&(struct table_spec){view.columns, view.count, first.entries.count, fill_text,
					 &view, .has_raw_text = true, .gap = 1,
					 .has_strong_heading = true,
					 .last_column_room = LEAST_CALLED_PATH_COLUMNS},
		    FORMAT_TEXT, stream);
}

static void print_notes(const struct file_listing *listing, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	const struct file_query *query = listing->query;
	size_t count = listing->entries.count, more = listing->entry_count - count;
	struct file_folding folding = file_table_folding(listing->table);
	struct usage lost;
	uint64_t failed_calls;

	if (!count && (query->only_failed || !file_filter_is_empty(&query->filter)))
		page_line(&page, STYLE_PLAIN, "No file matches.");
	else if (!count)
		page_line(&page, STYLE_PLAIN, "No file %s.",
			  query->grouping & BY_CONTENT
				  ? "was written by one process and then read by another"
				  : "was used");
	if (more)
		page_line(&page, STYLE_FAINT,
			  "%zu more row%s: use --limit 0, or --format json or csv", more,
			  PLURAL(more));
	if (folding.directories) {
		AUTO_FREE char *text = alloc_printf(
			"Folded: the recorder's table of file names was full, so %.0f call%s in "
			"%.0f director%s are counted under DIRECTORY/" FOLDED_NAME
			". The totals are exact.",
			folding.calls, PLURAL(folding.calls), folding.directories,
			folding.directories == 1 ? "y" : "ies");

		page_paragraph(&page, STYLE_WARNING, "", text);
	}
	if (!listing->omits_remainder && file_table_remainder(listing->table, &lost, &failed_calls))
		page_line(&page, STYLE_WARNING,
			  "The row " LOST_PATH " has %.0f calls whose records were lost.",
			  (double)usage_calls_from(&lost, OPERATION_READ) + failed_calls);
	page_print(&page, stream);
}

void files_print(const struct file_listing *listing, enum format format, FILE *stream)
{
	struct file_view view = {.listing = listing};
	bool is_text = format == FORMAT_TEXT;

	(is_text ? choose_text_columns : choose_data_columns)(&view, listing->query);
	table_print(&(struct table_spec){view.columns, view.count, listing->entries.count,
					 is_text ? fill_text : fill_data, &view,
					 .has_raw_text = true, .gap = 1, .has_strong_heading = true,
					 .last_column_room = LEAST_PATH_COLUMNS},
		    format, stream);
	if (!is_text)
		return;
	print_notes(listing, stream);
	print_callers(listing, stream);
}
