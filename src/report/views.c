#include "report/views.h"

#define WIDEST_CELL 32
/* clang-format off */
#define NAME_COLUMN(name, heading) {name, heading, .max_width = WIDEST_CELL}
#define IO_COLUMNS \
	{"read_bytes", "read", .unit = UNIT_OF_BYTES}, \
	{"write_bytes", "written", .unit = UNIT_OF_BYTES}, \
	{"calls", .heading = "calls"}, \
	{"time_s", "time", .unit = UNIT_OF_SECONDS}
/* clang-format on */

struct view_options {
	const struct site_view *view;
	double limit;
	enum format format;
};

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

/* Jobs that whorl has never heard of may be missing too, so the text does not claim 0. */
static void add_left_out(struct table_row *row, const struct waste_row *waste, enum format format)
{
	size_t count = waste->jobs - waste->judged_jobs;

	table_number(row, count || format != FORMAT_TEXT ? (double)count : NAN);
}

static void fill_waste(struct table_row *row, size_t index, const void *context)
{
	const struct view_options *options = context;
	const struct waste_row *waste = &options->view->waste.rows.items[index];

	table_text(row, waste->group);
	table_number(row, waste->judged_jobs);
	add_left_out(row, waste, options->format);
	view_add_hours(row, waste->core_hours);
	view_add_hours(row, waste->idle_core_hours);
	table_number(row, figure_rounded(waste->idle_core_hours / waste->core_hours));
	view_add_hours(row, waste->gib_hours);
	view_add_hours(row, waste->idle_gib_hours);
	table_number(row, figure_rounded(waste->idle_gib_hours / waste->gib_hours));
}

#define WASTE_EXPLANATION                                                                          \
	"This shows what jobs requested, and how much of it was idle. A job's peak memory "        \
	"counts as used for its whole run. "

static void print_waste(const struct view_options *options, FILE *stream)
{
	const struct site_view *view = options->view;
	const struct table_column columns[] = {
		NAME_COLUMN(view->grouping->name, view->grouping->name),
		{"jobs", .heading = "jobs"},
		{"unjudged_jobs", "left out", .is_optional = true},
		{"core_hours", .heading = "core-h"},
		{"idle_core_hours", .heading = "idle"},
		{"idle_core_share", "", .unit = UNIT_OF_SHARE},
		{"gib_hours", .heading = "GiB-h"},
		{"idle_gib_hours", .heading = "idle"},
		{"idle_memory_share", "", .unit = UNIT_OF_SHARE},
	};
	const char *explanation =
		view->is_of_runs ? WASTE_EXPLANATION
			"A job is left out if its request is unknown, or if its recording lacks a "
			"node, the start or the end. Only what was recorded counts, so this misses "
			"idle allocations, and the time between steps if only those were recorded. "
			"`whorl jobs --waste` includes both."
				 : WASTE_EXPLANATION
			"A job is left out if its request or its CPU time is unknown; the column "
			"waste_reason of `whorl jobs` says why.";

	print_view((struct table_spec){columns, COUNT_OF(columns), view->waste.rows.count,
				       fill_waste, .context = options},
		   explanation, view->is_of_runs ? "No run matches." : "No job matches.", options,
		   stream);
}

static void fill_totals(struct table_row *row, size_t index, const void *context)
{
	const struct view_options *options = context;
	const struct waste_row *totals = &options->view->waste.rows.items[index];

	table_text(row, totals->group);
	table_number(row, totals->jobs);
	table_number(row, totals->running_jobs);
	table_number(row, totals->failed_jobs);
	table_number(row, totals->wall_s);
	view_add_hours(row, totals->all_core_hours);
	view_add_hours(row, totals->idle_core_hours);
	view_add_hours(row, totals->all_gib_hours);
	view_add_hours(row, totals->idle_gib_hours);
	add_left_out(row, totals, options->format);
}

static void print_totals(const struct view_options *options, FILE *stream)
{
	const struct site_view *view = options->view;
	const struct table_column columns[] = {
		NAME_COLUMN(view->grouping->name, view->grouping->name),
		{"jobs", .heading = "jobs"},
		{"running_jobs", .heading = "running"},
		{"failed_jobs", .heading = "failed"},
		{.name = "total_wall_s"},
		{"core_hours", .heading = "core-h"},
		{"idle_core_hours", .heading = "idle"},
		{"gib_hours", .heading = "GiB-h"},
		{"idle_gib_hours", .heading = "idle"},
		{"unjudged_jobs", "unjudged", .is_optional = true},
	};

	print_view((struct table_spec){columns, COUNT_OF(columns), view->waste.rows.count,
				       fill_totals, .context = options},
		   "Each attempt of a requeued job counts as a job. Failed jobs include those that "
		   "were cancelled or hit a limit. The idle hours lack those of unjudged jobs, "
		   "whose waste is not known.",
		   "No job matches.", options, stream);
}

static void fill_load(struct table_row *row, size_t index, const void *rows)
{
	const struct load_row *load = (const struct load_row *)rows + index;

	table_text(row, load->path);
	table_text(row, load->fs_type);
	table_flag(row, flag_of(load->is_shared));
	table_text(row, load->group);
	table_number(row, load->jobs);
	add_io(row, &load->io);
	table_number(row, figure_rounded(load->time_share));
}

static void print_load(const struct view_options *options, FILE *stream)
{
	const struct site_view *view = options->view;
	const struct table_column columns[] = {
		NAME_COLUMN("file_system", "file system"),
		{.name = "fs_type"},
		{.name = "is_shared"},
		NAME_COLUMN(view->grouping->name, view->grouping->name),
		{"jobs", .heading = "jobs"},
		IO_COLUMNS,
		{"time_share", "", .unit = UNIT_OF_SHARE},
	};

	print_view((struct table_spec){columns, COUNT_OF(columns), view->load.rows.count, fill_load,
				       .context = view->load.rows.items},
		   "Shared file systems come first. The time is thread time spent in I/O calls, "
		   "and the percentage is its share of all such time on that file system.",
		   "No matching run has I/O figures by file system. Runs recorded with --light "
		   "have none.",
		   options, stream);
}

static void fill_congestion(struct table_row *row, size_t index, const void *rows)
{
	const struct congestion_row *period = (const struct congestion_row *)rows + index;

	table_text(row, period->file_system);
	table_text(row, UTC_TEXT(period->start_s));
	table_number(row, period->length_s);
	table_number(row, period->jobs);
	table_number(row, period->all_time_s);
	table_text(row, period->job->id);
	table_text(row, period->job->user);
	table_text(row, period->job->program);
	add_io(row, &period->io);
	table_text(row, period->job->path);
}

static void print_congestion(const struct view_options *options, FILE *stream)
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
	const congestion_row_list rows = options->view->congestion.rows;

	print_view((struct table_spec){columns, COUNT_OF(columns), rows.count, fill_congestion,
				       .context = rows.items},
		   "These are periods in which several jobs each spent at least 10% of one "
		   "thread's time on the same file system. The period that cost the most time "
		   "comes first, with a row for each job.",
		   "No two jobs waited for one file system at the same time.", options, stream);
}

void view_print(struct site_view *view, double limit, enum format format, FILE *stream)
{
	static void (*const printers[])(const struct view_options *, FILE *) = {
		[VIEW_TOTALS] = print_totals,
		[VIEW_WASTE] = print_waste,
		[VIEW_LOAD] = print_load,
		[VIEW_CONGESTION] = print_congestion,
	};

	view_finish(view);
	printers[view->kind](&(struct view_options){view, limit, format}, stream);
}
