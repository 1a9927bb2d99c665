#include "report/functions.h"

#include <sys/param.h>

#include "model/schema/writer.h"
#include "report/code.h"
#include "report/table.h"

#define FUNCTION_ROOM 24
#define LINE_ROOM 30
#define NOTABLE_WAITING 0.05
#define NOTABLE_LINELESS 0.2

/* As the names need room, the columns give way in this order. */
enum spare_column {
	SPARE_MEAN,
	SPARE_MEMORY,
	SPARE_VECTOR,
	SPARE_COUNT,
};

struct function_view {
	const struct fingerprint_function_list *rows;
	bool shows_own, is_by_line;
	enum spare_column first_shown;
	size_t label_columns;
};

static const struct table_column data_columns[] = {
	{.name = "name"},	    {.name = "object"},	     {.name = "file"},
	{.name = "line"},	    {.name = "language"},    {.name = "self_s"},
	{.name = "total_s"},	    {.name = "own_s"},	     {.name = "share"},
	{.name = "vector_share"},   {.name = "memory_s"},    {.name = "ranks.min_s"},
	{.name = "ranks.mean_s"},   {.name = "ranks.max_s"}, {.name = "ranks.min_rank"},
	{.name = "ranks.max_rank"},
};

static void fill_data(struct table_row *row, size_t index, const void *context)
{
	const struct fingerprint_function *function =
		&((const struct function_view *)context)->rows->items[index];
	const struct fingerprint_spread *ranks = &function->ranks;
	const double numbers[] = {function->self_s, function->total_s,	    function->own_s,
				  function->share,  function->vector_share, function->memory_s,
				  ranks->min_s,	    ranks->mean_s,	    ranks->max_s,
				  ranks->min_rank,  ranks->max_rank};

	table_text(row, function->name);
	table_text(row, function->object);
	table_text(row, function->file);
	table_number(row, function->line);
	table_text(row, language_names[function->language]);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		table_number(row, numbers[i]);
}

static void put_rank_time(struct table_row *row, double time_s, double rank)
{
	table_number(row, time_s);
	if (time_s >= 0)
		table_show(row, "%s #%.0f", SECONDS_TEXT(time_s), rank);
}

static void put_spare(struct table_row *row, const struct function_view *view,
		      enum spare_column column, double number)
{
	table_number(row, column >= view->first_shown ? number : NAN);
}

static void fill_text(struct table_row *row, size_t index, const void *context)
{
	const struct function_view *view = context;
	const struct fingerprint_function *function = &view->rows->items[index];
	struct fingerprint_place place = {function->name, function->object, function->file,
					  function->line, NAN};
	AUTO_FREE char *label = view->is_by_line ? code_line_label(&place, view->label_columns)
						 : code_label(&place, view->label_columns);

	/* Zero is left blank, so that a column of zeroes can be dropped. */
	table_number(row, function->share ?: NAN);
	table_number(row, function->self_s ?: NAN);
	table_number(row, view->shows_own && function->own_s ? function->own_s : NAN);
	table_number(row, function->total_s);
	put_spare(row, view, SPARE_VECTOR, function->vector_share);
	put_spare(row, view, SPARE_MEMORY, function->memory_s ?: NAN);
	put_rank_time(row, function->ranks.min_s, function->ranks.min_rank);
	put_spare(row, view, SPARE_MEAN, function->ranks.mean_s);
	put_rank_time(row, function->ranks.max_s, function->ranks.max_rank);
	table_text(row, label);
}

/* Most jobs have some library's threads that always wait, which alone is no news. */
static void note_left_out(struct page *page, const struct function_table *table)
{
	const struct left_out_waits *waits = &table->left_out;
	const char *remedy = ": use --all-waits";

	if (!waits->total_s || waits->application_s < NOTABLE_WAITING * table->total_s)
		return;
	if (!waits->frame) {
		page_line(page, STYLE_PLAIN, "%s of waiting left out%s",
			  SECONDS_TEXT(waits->total_s), remedy);
		return;
	}

	AUTO_FREE char *start =
		alloc_printf("%s of waiting left out, %s in ", SECONDS_TEXT(waits->total_s),
			     SECONDS_TEXT(waits->frame_s));
	struct fingerprint_place place = {waits->function->name, (char *)waits->function->object,
					  (char *)waits->frame->file, waits->frame->line, NAN};
	AUTO_FREE char *label = code_label(
		&place, PAGE_COLUMNS - MIN(strlen(start) + strlen(remedy), PAGE_COLUMNS));

	page_line(page, STYLE_PLAIN, "%s%s%s", start, label, remedy);
}

static void print_notes(const struct function_table *table, const struct function_query *query,
			bool shows_own, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	size_t more = table->count - table->rows.count;

	if (!table->count)
		page_line(&page, STYLE_PLAIN, "No time matches.");
	if (more)
		page_line(&page, STYLE_FAINT,
			  "%zu more row%s: use --limit 0, or --format json or csv", more,
			  PLURAL(more));
	note_left_out(&page, table);
	if (query->is_by_line && table->lineless_s > NOTABLE_LINELESS * table->total_s)
		page_line(&page, STYLE_PLAIN,
			  "%s of the time is in code that has no lines: build it with -g",
			  SHARE_TEXT(table->lineless_s / table->total_s));
	if (query->callers_of && table->count)
		page_line(&page, STYLE_FAINT,
			  "SELF is the time of the calls that each function made itself.");
	if (shows_own)
		page_line(&page, STYLE_FAINT,
			  "A Python function's SELF includes native code that it calls; OWN does "
			  "not.");
	page_print(&page, stream);
}

static void fit_labels(const struct table_spec *spec, struct function_view *view)
{
	for (;; view->first_shown++) {
		view->label_columns = table_measure(spec).widths[spec->column_count - 1];
		if (view->label_columns >= (view->is_by_line ? LINE_ROOM : FUNCTION_ROOM) ||
		    view->first_shown == SPARE_COUNT)
			return;
	}
}

static void print_text(const struct function_table *table, const struct function_query *query,
		       FILE *stream)
{
	const struct table_column columns[] = {
		{.heading = "SHARE", .unit = UNIT_OF_SHARE},
		{.heading = "SELF", .unit = UNIT_OF_SECONDS},
		{.heading = "OWN", .unit = UNIT_OF_SECONDS, .is_optional = true},
		{.heading = "TOTAL", .unit = UNIT_OF_SECONDS},
		{.heading = "VECTOR", .unit = UNIT_OF_SHARE, .is_optional = true},
		{.heading = "MEMORY", .unit = UNIT_OF_SECONDS, .is_optional = true},
		{.heading = "MIN #RANK", .is_optional = true},
		{.heading = "MEAN", .unit = UNIT_OF_SECONDS, .is_optional = true},
		{.heading = "MAX #RANK", .is_optional = true},
		{.heading = query->callers_of	? "CALLER"
			    : query->is_by_line ? "LINE"
						: "FUNCTION"},
	};
	struct function_view view = {.rows = &table->rows, .is_by_line = query->is_by_line};
	struct table_spec spec = {
		columns, COUNT_OF(columns), table->rows.count,		fill_text,
		&view,	 .gap = 1,	    .has_strong_heading = true, .last_column_room = 1};

	array_each (row, &table->rows)
		view.shows_own |= row->own_s >= 0 && row->own_s != row->self_s;
	fit_labels(&spec, &view);
	table_print(&spec, FORMAT_TEXT, stream);
	print_notes(table, query, view.shows_own, stream);
}

/* One row a line, so that no more than one is ever held as JSON. */
static void print_json(const struct fingerprint_function_list *rows, FILE *stream)
{
	fputs("[", stream);
	array_each (row, rows) {
		AUTO_JSON json_t *json = schema_to_json(fingerprint_function_schema(), row);

		fputs(row == rows->items ? "\n" : ",\n", stream);
		json_dumpf(json, stream, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
	}
	fputs("\n]\n", stream);
}

void functions_print(const struct function_table *table, const struct function_query *query,
		     enum format format, FILE *stream)
{
	if (format == FORMAT_TEXT)
		print_text(table, query, stream);
	else if (format == FORMAT_JSON)
		print_json(&table->rows, stream);
	else
		table_print(
			&(struct table_spec){
				data_columns, COUNT_OF(data_columns), table->rows.count, fill_data,
				.context = &(struct function_view){.rows = &table->rows}},
			format, stream);
}
