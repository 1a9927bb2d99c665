#include "report/job_table.h"

#include <string.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "report/table.h"
#include "report/views.h"
#include "store/columns.h"

/* How many jobs beyond the limit are collected before the worst are dropped. */
#define SPARE_JOBS 4096

static int compare_jobs(const void *first, const void *second, void *context)
{
	const struct table_job *a = first, *b = second;
	const struct job_table *table = context;
	bool ascends = column_is_text(table->order) && !column_is_time(table->order);

	return column_order(a->text, a->number, b->text, b->number,
			    ascends != table->is_reversed ? 1 : -1)
		       ?: ORDER(a->position, b->position);
}

static void keep_first(struct job_table *table, double count)
{
	while ((double)table->jobs.count > count) {
		struct table_job *job = &table->jobs.items[--table->jobs.count];

		free(job->text);
		array_free(&job->row);
	}
}

static void sort_and_cut(struct job_table *table)
{
	if (table->jobs.count)
		qsort_r(table->jobs.items, table->jobs.count, sizeof(struct table_job),
			compare_jobs, table);
	keep_first(table, table->limit);
}

void job_table_add(const struct job_row *job, void *context)
{
	struct job_table *table = context;
	struct table_job *kept = array_push(
		&table->jobs, {alloc_string(column_text(table->order, job)),
			       column_number(table->order, job), .position = table->added++});

	packed_write(&kept->row, job_row_schema(), job);
	table->first_user = table->first_user ?: alloc_string(job->user ?: "");
	table->has_several_users |= strcmp(table->first_user, job->user ?: "") != 0;
	if ((double)table->jobs.count > 2 * table->limit + SPARE_JOBS)
		sort_and_cut(table);
}

static void job_clear(struct job_row *job)
{
	schema_clear(job_row_schema(), job);
}

static void unpack(const struct job_table *table, size_t index, struct job_row *job)
{
	const packed_bytes *row = &table->jobs.items[index].row;

	packed_read(&(struct packed_input){row->items, row->items + row->count}, job_row_schema(),
		    job);
}

/* Nobody cancelled these attempts, although that is the nearest of the states. */
static const char *state_shown(const struct job_row *job)
{
	static const char *const words[][2] = {
		{"REQUEUED", "requeued"}, {"PREEMPTED", "preempted"}, {"NODE_FAIL", "node_fail"}};

	for (size_t i = 0; job->scheduler_state && i < COUNT_OF(words); i++)
		if (!strcmp(job->scheduler_state, words[i][0]))
			return words[i][1];
	return job->state;
}

static void fill_text(struct table_row *row, size_t index, const void *context)
{
	const struct job_table *table = context;
	CLEANUP(job_clear) struct job_row job;

	unpack(table, index, &job);
	if (job.state && !text_is_in(job.state, NAME_LIST("running", "completed")))
		table_style(row, STYLE_WARNING);
	table_text(row, job.id);
	if (job.id && job.attempt > 0)
		table_show(row, "%s#%.0f", job.id, job.attempt + 1);
	table_text(row, job.name);
	table_text(row, table->has_several_users ? job.user : NULL);
	table_text(row, job.account);
	table_text(row, job.partition);
	table_text(row, job.started_at);
	if (job.started_at && strlen(job.started_at) >= strlen("2031-05-17T08:30"))
		table_show(row, "%.10s %.5s", job.started_at, job.started_at + 11);
	table_number(row, job.wall_s);
	table_text(row, state_shown(&job));
	table_text(row, job.program);
	table_text(row, job.bound);
	view_add_hours(row, job.idle_core_hours);
	table_text(row, job.finding);
}

static size_t line_width(const struct table_layout *layout)
{
	size_t width = 0;

	for (size_t i = 0; i < layout->table->column_count; i++)
		if (layout->widths[i])
			width += layout->widths[i] + (width ? strlen("  ") : 0);
	return width;
}

/* Takes the headings from the columns that give way. Returns whether any did. */
static bool fit_to_terminal(const struct table_spec *text, struct table_column *columns,
			    FILE *stream)
{
	static const char *const least_needed[] = {"partition", "account", "started (UTC)",
						   "bound",	"program", "time"};
	struct winsize size;

	if (ioctl(fileno(stream), TIOCGWINSZ, &size) || !size.ws_col)
		return false;

	struct table_layout layout = table_measure(text);
	size_t full_width = line_width(&layout);

	for (size_t n = 0; n < COUNT_OF(least_needed) && line_width(&layout) > size.ws_col; n++)
		for (size_t i = 0; i < text->column_count; i++)
			if (columns[i].heading && !strcmp(columns[i].heading, least_needed[n])) {
				columns[i].heading = NULL;
				layout.widths[i] = 0;
			}
	return line_width(&layout) < full_width;
}

static void print_text(const struct job_table *table, FILE *stream)
{
	struct table_column columns[] = {
		{.heading = "job", .max_width = 24},
		{.heading = "name", .max_width = 16, .is_optional = true},
		{.heading = "user", .max_width = 16, .is_optional = true},
		{.heading = "account", .max_width = 12, .is_optional = true},
		{.heading = "partition", .max_width = 12, .is_optional = true},
		{.heading = "started (UTC)", .max_width = 16},
		{.heading = "time", .unit = UNIT_OF_SECONDS, .max_width = 16},
		{.heading = "state", .max_width = 16},
		{.heading = "program", .max_width = 16},
		{.heading = "bound", .max_width = 16},
		{.heading = "idle core-h", .max_width = 16, .is_optional = true},
		{.heading = "finding", .max_width = 24, .is_optional = true},
	};
	CLEANUP(page_free) struct page page = {0};
	struct table_spec text = {columns, COUNT_OF(columns), table->jobs.count, fill_text,
				  .context = table};
	bool is_cut = table->added && fit_to_terminal(&text, columns, stream);

	table_print(&text, FORMAT_TEXT, stream);
	if (!table->added)
		page_paragraph(&page, STYLE_PLAIN, "", table->if_empty ?: "No job matches.");
	if (is_cut)
		page_line(&page, STYLE_FAINT,
			  "A wider terminal, or `| less -S`, shows more columns.");
	if (table->added > table->jobs.count)
		page_line(&page, STYLE_FAINT, "%zu more with --limit %zu",
			  table->added - table->jobs.count, table->added);
	page_print(&page, stream);
}

static void fill_data(struct table_row *row, size_t index, const void *table)
{
	CLEANUP(job_clear) struct job_row job;

	unpack(table, index, &job);
	schema_each_key (column, job_row_schema()) {
		if (column_is_single(column) && column_is_text(column))
			table_text(row, column_text(column, &job));
		else if (column_is_single(column))
			table_number(row, column_number(column, &job));
	}
}

void job_table_print(struct job_table *table, enum format format, FILE *stream)
{
	struct table_column columns[TABLE_MAX_COLUMNS] = {0};
	struct table_spec data = {columns, .fill = fill_data, .context = table};

	sort_and_cut(table);
	data.row_count = table->jobs.count;
	schema_each_key (column, job_row_schema())
		if (column_is_single(column))
			columns[data.column_count++].name = column->name;
	if (format == FORMAT_TEXT)
		print_text(table, stream);
	else
		table_print(&data, format, stream);
}

void job_table_free(struct job_table *table)
{
	keep_first(table, 0);
	array_free(&table->jobs);
	free(table->first_user);
}
