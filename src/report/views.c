#include "report/views.h"

#include "report/table.h"
#include "store/views/congestion.h"
#include "store/views/load.h"
#include "store/views/waste.h"

#define WIDEST_CELL 32
/* clang-format off */
#define NAME_COLUMN(name, heading) {name, heading, .max_width = WIDEST_CELL}
#define IO_COLUMNS \
	{"read_bytes", "read", .unit = UNIT_OF_BYTES}, \
	{"write_bytes", "written", .unit = UNIT_OF_BYTES}, \
	{"calls", .heading = "calls"}, \
	{"time_s", "time", .unit = UNIT_OF_SECONDS}
/* clang-format on */

static void print_view(struct table_spec table, const char *explanation, const char *when_empty,
		       const struct view_options *options, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	size_t all = table.row_count;

	table.row_count = fmin(options->limit, all);
	table_print(&table, options->format, stream);
	if (options->format != FORMAT_TEXT)
		return;
	if (all > table.row_count)
		page_line(&page, STYLE_FAINT, "%zu more with --limit %zu", all - table.row_count,
			  all);
	if (all)
		page_line(&page, STYLE_PLAIN, "%s", "");
	page_paragraph(&page, all ? STYLE_FAINT : STYLE_PLAIN, "", all ? explanation : when_empty);
	page_print(&page, stream);
}

void view_add_hours(struct table_row *row, double hours)
{
	table_number(row, hours);
	if (!isnan(hours))
		table_show(row, "%.*f", hours >= 100 ? 0 : hours >= 1 ? 1 : 3, hours);
}

static void add_io(struct table_row *row, const struct io_totals *io)
{
	table_number(row, round(io->read_bytes));
	table_number(row, round(io->write_bytes));
	table_number(row, round(io->calls));
	table_number(row, io->time_s);
}

static void fill_waste(struct table_row *row, size_t index, const void *rows)
{
	const struct waste_row *waste = (const struct waste_row *)rows + index;

	table_text(row, waste->group);
	table_number(row, waste->jobs);
	table_number(row, waste->unjudged_jobs);
	view_add_hours(row, waste->core_hours);
	view_add_hours(row, waste->idle_core_hours);
	table_number(row, figure_rounded(waste->idle_core_hours / waste->core_hours));
	view_add_hours(row, waste->gib_hours);
	view_add_hours(row, waste->idle_gib_hours);
	table_number(row, figure_rounded(waste->idle_gib_hours / waste->gib_hours));
}

void view_print_waste(const job_run_groups *jobs, const struct view_options *options, FILE *stream)
{
	const struct table_column columns[] = {
		NAME_COLUMN(options->grouping->name, options->grouping->name),
		{"jobs", .heading = "jobs"},
		{"unjudged_jobs", .heading = "left out"},
		{"core_hours", .heading = "core-h"},
		{"idle_core_hours", .heading = "idle"},
		{"idle_core_share", "", .unit = UNIT_OF_SHARE},
		{"gib_hours", .heading = "GiB-h"},
		{"idle_gib_hours", .heading = "idle"},
		{"idle_memory_share", "", .unit = UNIT_OF_SHARE},
	};
	waste_row_list rows = waste_rows(jobs, options->grouping);

	print_view((struct table_spec){columns, COUNT_OF(columns), rows.count, fill_waste,
				       .context = rows.items},
		   "This shows what jobs requested, and how much of it was idle. A job's peak "
		   "memory counts as used for its whole run. A job is left out if its request is "
		   "unknown, or if its recording lacks a node, the start or the end. If only a "
		   "job's steps were recorded, only their time counts.",
		   "No run matches.", options, stream);
	array_free(&rows);
}

static void fill_load(struct table_row *row, size_t index, const void *rows)
{
	const struct load_row *load = (const struct load_row *)rows + index;

	table_text(row, load->file_system->path ?: "");
	table_text(row, load->file_system->fs_type);
	table_flag(row, flag_of(load->file_system->is_shared.is_true));
	table_text(row, load->group);
	table_number(row, load->jobs);
	add_io(row, &load->io);
	table_number(row, figure_rounded(load->time_share));
}

void view_print_load(const job_run_groups *jobs, const struct view_options *options, FILE *stream)
{
	const struct table_column columns[] = {
		NAME_COLUMN("file_system", "file system"),
		{.name = "fs_type"},
		{.name = "is_shared"},
		NAME_COLUMN(options->grouping->name, options->grouping->name),
		{"jobs", .heading = "jobs"},
		IO_COLUMNS,
		{"time_share", "", .unit = UNIT_OF_SHARE},
	};
	load_row_list rows = load_rows(jobs, options->grouping);

	print_view((struct table_spec){columns, COUNT_OF(columns), rows.count, fill_load,
				       .context = rows.items},
		   "Shared file systems come first. The time is thread time spent in I/O calls, "
		   "and the percentage is its share of all such time on that file system.",
		   "No matching run has I/O figures by file system. Runs recorded with --light "
		   "have none.",
		   options, stream);
	array_free(&rows);
}

static void fill_congestion(struct table_row *row, size_t index, const void *rows)
{
	const struct congestion_row *period = (const struct congestion_row *)rows + index;

	table_text(row, period->file_system);
	table_text(row, UTC_TEXT(period->start_s));
	table_number(row, period->length_s);
	table_number(row, period->jobs);
	table_number(row, period->all_time_s);
	table_text(row, period->run->row.job_id);
	table_text(row, period->run->row.user);
	table_text(row, period->run->row.program);
	add_io(row, &period->io);
	table_text(row, period->run->row.path);
}

void view_print_congestion(const job_run_groups *jobs, const struct view_options *options,
			   FILE *stream)
{
	static const struct table_column columns[] = {
		NAME_COLUMN("file_system", "file system"),
		{"from", .heading = "from (UTC)"},
		{"length_s", "for", .unit = UNIT_OF_SECONDS},
		{.name = "jobs"},
		{.name = "all_time_s"},
		NAME_COLUMN("job_id", "job"),
		NAME_COLUMN("user", "user"),
		NAME_COLUMN("program", "program"),
		IO_COLUMNS,
		{.name = "path"},
	};
	CLEANUP(congestion_rows_free) congestion_row_list rows = congestion_rows(jobs);

	print_view((struct table_spec){columns, COUNT_OF(columns), rows.count, fill_congestion,
				       .context = rows.items},
		   "These are periods in which several jobs each spent at least 10% of one "
		   "thread's time on the same file system. The period that cost the most time "
		   "comes first, with a row for each job.",
		   "No two jobs waited for one file system at the same time.", options, stream);
}
