#include "report/runs.h"

#include <string.h>

#include "base/text.h"
#include "report/table.h"

#define PROGRAM_COLUMNS 12
#define DATE_COLUMNS 16
#define WIDEST_NUMBER 16
#define LINES_AT_ONCE 1000

static void fill_text(struct table_row *row, size_t index, const void *runs)
{
	const struct run_row *run = &((struct run_summary *const *)runs)[index]->row;
	bool is_troubled = run->state && strcmp(run->state, job_state_names[JOB_COMPLETED]) != 0;
	AUTO_FREE char *program = text_printable(run->program ?: "-", PROGRAM_COLUMNS);
	char date[DATE_COLUMNS + 1];

	snprintf(date, sizeof(date), "%s", run->started_at ?: "-");
	if (strchr(date, 'T'))
		*strchr(date, 'T') = ' ';
	table_style(row, is_troubled ? STYLE_WARNING : STYLE_PLAIN);
	table_text(row, date);
	if (!isnan(run->distance))
		table_show(row, "%4.2f %s", run->distance, signature_likeness(run->distance));
	table_text(row, program);
	table_number(row, run->wall_s);
	table_number(row, run->cores_busy);
	if (isfinite(run->cores_busy))
		table_show(row, "%.1f", run->cores_busy);
	table_number(row, run->peak_bytes);
	table_text(row, is_troubled ? run->state : run->bound);
	table_text(row, run->path);
}

/* If the run is the first of its class, names the class. */
static void add_class_title(struct page *page, const run_list *runs, size_t index, size_t shown)
{
	const struct run_row *run = &runs->items[index]->row;
	size_t size = 1;

	if (isnan(run->class) || (index && runs->items[index - 1]->row.class == run->class))
		return;
	while (index + size < shown && runs->items[index + size]->row.class == run->class)
		size++;
	page_line(page, STYLE_PLAIN, "%s", "");
	page_line(page, STYLE_STRONG, "Class %.0f, %zu run%s: %s", run->class, size, PLURAL(size),
		  run->traits);
}

static void print_text(const run_list *runs, size_t shown, FILE *stream)
{
	bool has_distances = shown && !isnan((*runs->items)->row.distance);
	/* The path comes last and is never shortened, so that it can be copied. */
	const struct table_column columns[] = {
		{.heading = has_distances ? "distance" : "started (UTC)"},
		{.heading = "program"},
		{.heading = "time", .unit = UNIT_OF_SECONDS, .max_width = WIDEST_NUMBER},
		{.heading = "cores", .max_width = WIDEST_NUMBER},
		{.heading = "memory", .unit = UNIT_OF_BYTES},
		{.heading = "bound"},
		{.heading = "profile"},
	};
	struct table_spec table = {columns, COUNT_OF(columns), shown, fill_text,
				   .context = runs->items};
	struct table_layout layout = table_measure(&table);
	CLEANUP(page_free) struct page page = {0};

	table_add_heading(&layout, &page);
	for (size_t i = 0; i < shown && !ferror(stream); i++) {
		add_class_title(&page, runs, i, shown);
		table_add_row(&layout, i, &page);
		if (page.lines.count >= LINES_AT_ONCE) {
			page_print(&page, stream);
			page_free(&page);
		}
	}
	if (!shown)
		page_line(&page, STYLE_PLAIN, "No run matches.");
	if (runs->count > shown)
		page_line(&page, STYLE_FAINT, "%zu more with --limit %zu", runs->count - shown,
			  runs->count);
	page_print(&page, stream);
}

static void fill_data(struct table_row *row, size_t index, const void *runs)
{
	const struct run_summary *run = ((struct run_summary *const *)runs)[index];

	schema_each_key (column, run_row_schema()) {
		if (column->type == SCHEMA_TEXT)
			table_text(row, summary_text(run, column));
		else
			table_number(row, summary_number(run, column));
	}
}

void runs_print(const run_list *runs, double limit, enum format format, FILE *stream)
{
	struct table_column columns[TABLE_MAX_COLUMNS] = {0};
	struct table_spec table = {columns, 0, fmin(limit, runs->count), fill_data,
				   .context = runs->items};

	schema_each_key (column, run_row_schema())
		columns[table.column_count++].name = column->name;
	if (format == FORMAT_TEXT)
		print_text(runs, table.row_count, stream);
	else
		table_print(&table, format, stream);
}
