#include "report/job_scope.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "report/table.h"
#include "store/jobs/assemble.h"

#define ROWS_SHOWN 12

struct scope_row {
	char *id, *state, *bound, *finding;
	double attempt, wall_s, peak_bytes;
	bool is_requeued, is_superseded;
};

typedef ARRAY(struct scope_row) scope_row_list;

static void scope_rows_free(scope_row_list *rows)
{
	array_each (row, rows) {
		free(row->id);
		free(row->state);
		free(row->bound);
		free(row->finding);
	}
	array_free(rows);
}

static void add_row(const struct job_row *job, void *rows)
{
	array_push((scope_row_list *)rows,
		   {alloc_string(job->id ?: ""), alloc_string(job->state), alloc_string(job->bound),
		    alloc_string(job->finding), fmax(job->attempt, 0), job->wall_s, job->peak_bytes,
		    job->attempt > 0, false});
}

static int compare_ids(const void *first, const void *second)
{
	const struct scope_row *a = first, *b = second;

	return strverscmp(a->id, b->id) ?: ORDER(a->attempt, b->attempt);
}

static bool has_failed(const struct scope_row *row)
{
	return row->state && strcmp(row->state, "completed") != 0;
}

static int compare_interest(const void *first, const void *second)
{
	const struct scope_row *a = first, *b = second;

	return ORDER(has_failed(b), has_failed(a))
		       ?: ORDER(fmax(b->wall_s, 0), fmax(a->wall_s, 0)) ?: compare_ids(a, b);
}

static void read_rows(const struct job_scope *scope, const struct libraries *libraries,
		      scope_row_list *rows)
{
	CLEANUP(run_list_free) run_list runs = {0};

	run_list_read(&runs, &scope->paths, true, libraries);
	job_assemble_all(&(struct job_sources){runs.items, runs.count, NULL, 0}, add_row, rows);
	array_sort(rows, compare_ids);
	for (size_t i = 1; i < rows->count; i++)
		if (!strcmp(rows->items[i - 1].id, rows->items[i].id))
			rows->items[i - 1].is_requeued = rows->items[i - 1].is_superseded = true;
}

static void describe_array(const struct job_scope *scope, const scope_row_list *rows,
			   struct page *page)
{
	double shortest_s = NAN, longest_s = NAN;
	size_t failed = 0;

	array_each (row, rows) {
		if (row->is_superseded)
			continue;
		failed += has_failed(row);
		shortest_s = fmin(shortest_s, row->wall_s);
		longest_s = fmax(longest_s, row->wall_s);
	}

	AUTO_FREE char *failures =
		failed ? alloc_printf(", of which %zu did not complete", failed) : NULL;
	AUTO_FREE char *times =
		isnan(longest_s) ? NULL
				 : alloc_printf(" They took from %s to %s.",
						SECONDS_TEXT(shortest_s), SECONDS_TEXT(longest_s));
	AUTO_FREE char *text =
		alloc_printf("Job %.*s is an array. There are profiles of %zu tasks%s.%s",
			     (int)strcspn(scope->task, "_"), scope->task, scope->tasks,
			     failures ?: "", times ?: "");

	page_paragraph(page, STYLE_STRONG, "", text);
}

static void fill(struct table_row *cells, size_t index, const void *rows)
{
	const struct scope_row *row = &((const scope_row_list *)rows)->items[index];

	if (has_failed(row))
		table_style(cells, STYLE_WARNING);
	table_text(cells, row->id);
	if (row->is_requeued)
		table_show(cells, "%s#%.0f", row->id, row->attempt + 1);
	table_text(cells, row->state);
	table_number(cells, row->wall_s);
	table_number(cells, row->peak_bytes);
	table_text(cells, row->bound);
	table_text(cells, row->finding);
}

static void add_table(scope_row_list *rows, struct page *page)
{
	static const struct table_column columns[] = {
		{.heading = "job", .max_width = 24},
		{.heading = "state", .max_width = 16},
		{.heading = "time", .unit = UNIT_OF_SECONDS},
		{.heading = "memory", .unit = UNIT_OF_BYTES},
		{.heading = "bound", .max_width = 16},
		{.heading = "finding", .max_width = 24, .is_optional = true},
	};

	if (rows->count > ROWS_SHOWN)
		array_sort(rows, compare_interest);
	table_add(&(struct table_spec){columns, COUNT_OF(columns), MIN(rows->count, ROWS_SHOWN),
				       fill, .context = rows, .indent = "  "},
		  page);
	if (rows->count > ROWS_SHOWN)
		page_line(page, STYLE_FAINT,
			  "  Those are the failed and the slowest of %zu. `whorl jobs` lists all.",
			  rows->count);
}

void report_job_scope(const struct job_scope *scope, const struct libraries *libraries,
		      FILE *stream)
{
	CLEANUP(scope_rows_free) scope_row_list rows = {0};
	CLEANUP(page_free) struct page page = {0};
	bool is_array = scope->task && scope->tasks > 1;
	const struct scope_row *other = NULL;

	if (is_array || scope->has_earlier_attempts)
		read_rows(scope, libraries, &rows);
	if (rows.count < 2) {
		job_scope_note(scope);
		return;
	}
	if (is_array)
		describe_array(scope, &rows, &page);
	else
		page_line(&page, STYLE_STRONG, "Job %s was requeued.", scope->job);
	add_table(&rows, &page);
	array_each (row, &rows)
		if (!other && (!is_array || strcmp(row->id, scope->task) != 0))
			other = row;

	AUTO_FREE char *attempt =
		scope->attempt > 0
			? alloc_printf("attempt %.0f%s", scope->attempt + 1, is_array ? " of " : "")
			: NULL;
	AUTO_FREE char *id = !other ? alloc_string("ID")
			     : other->is_superseded
				     ? alloc_printf("%s#%.0f", other->id, other->attempt + 1)
				     : alloc_string(other->id);
	AUTO_FREE char *word = text_shell_word(id);
	AUTO_FREE char *text = alloc_printf(
		"Below is %s%s%s only. For another, give its id, as in --job %s", attempt ?: "",
		is_array ? "task " : "", is_array ? scope->task : "", word);

	page_paragraph(&page, STYLE_PLAIN, "", text);
	page_print(&page, stream);
	fputc('\n', stream);
}
