#include "report/runs.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "compare/condition.h"
#include "report/csv.h"
#include "report/page.h"

#define PROGRAM_COLUMNS 12
#define DATE_COLUMNS 16

static size_t class_size(const summary_list *runs, const struct summary *first)
{
	const struct summary *end = first;

	while (end < runs->items + runs->count &&
	       json_number_at(end->row, "class") == json_number_at(first->row, "class"))
		end++;
	return end - first;
}

/* The path comes last and whole, since it is there to be copied. */
static void add_line(struct page *page, enum style style, const char *const cells[7])
{
	AUTO_FREE char *program = text_printable(cells[1], PROGRAM_COLUMNS);
	AUTO_FREE char *line =
		alloc_printf("%-*s  %s%*s %11s %5s %8s  %-15s  %s", (int)strlen(cells[0]), cells[0],
			     program, PROGRAM_COLUMNS - (int)text_columns(program), "", cells[2],
			     cells[3], cells[4], cells[5], cells[6]);

	page_whole_line(page, style, line);
}

static void add_run(struct page *page, const json_t *row, bool has_distances)
{
	const char *state = json_text_at(row, "state");
	bool is_troubled = state && strcmp(state, job_state_names[JOB_COMPLETED]) != 0;
	char lead[UNITS_TEXT_BYTES], cores[UNITS_TEXT_BYTES] = "-";

	if (has_distances)
		snprintf(lead, sizeof(lead), "%4.2f %-9s", json_number_at(row, "distance"),
			 signature_likeness(json_number_at(row, "distance")) ?: "");
	else
		snprintf(lead, sizeof(lead), "%-*.*s", DATE_COLUMNS, DATE_COLUMNS,
			 json_text_at(row, "started_at") ?: "-");
	if (!has_distances && strchr(lead, 'T'))
		*strchr(lead, 'T') = ' ';
	if (json_number_at(row, "cores_busy") >= 0)
		snprintf(cores, sizeof(cores), "%.1f", json_number_at(row, "cores_busy"));
	add_line(page, is_troubled ? STYLE_WARNING : STYLE_PLAIN,
		 (const char *[]){lead, json_text_at(row, "program") ?: "-",
				  UNIT_TEXT_OF(UNIT_OF_SECONDS, json_number_at(row, "wall_s")), cores,
				  UNIT_TEXT_OF(UNIT_OF_BYTES, json_number_at(row, "peak_bytes")),
				  is_troubled ? state : json_text_at(row, "bound") ?: "-", json_text_at(row, "path")});
}

void runs_print_text(const summary_list *runs, size_t all, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	bool has_distances = runs->count && json_at(runs->items->row, "distance");
	double current = NAN;

	if (runs->count)
		add_line(&page, STYLE_FAINT,
			 (const char *[]){has_distances ? "distance      " : "started (UTC)   ",
					  "program", "time", "cores", "memory", "bound",
					  "profile"});
	else
		page_line(&page, STYLE_PLAIN, "No run matches.");
	array_each (run, runs) {
		if (json_at(run->row, "class") && json_number_at(run->row, "class") != current) {
			size_t size = class_size(runs, run);

			current = json_number_at(run->row, "class");
			page_line(&page, STYLE_PLAIN, "%s", "");
			page_line(&page, STYLE_STRONG, "Class %.0f, %zu run%s: %s", current, size,
				  PLURAL(size), json_text_at(run->row, "traits") ?: "");
		}
		add_run(&page, run->row, has_distances);
	}
	if (all > runs->count)
		page_line(&page, STYLE_FAINT, "%zu more with --limit %zu", all - runs->count, all);
	page_print(&page, stream);
}

/* A stored summary may come from anyone. */
static json_t *cell_of(const struct summary *run, const struct summary_column *column)
{
	json_t *value = json_object_get(run->row, column->key);

	return (column->is_text ? json_is_string(value) : json_is_number(value)) ? value
										 : json_null();
}

void runs_print_json(const summary_list *runs, FILE *stream)
{
	AUTO_JSON json_t *row = json_object();

	fputs("[\n", stream);
	for (size_t i = 0; i < runs->count; i++) {
		for (size_t j = 0; j < summary_column_count; j++)
			json_object_set(row, summary_columns[j].key,
					cell_of(&runs->items[i], &summary_columns[j]));
		json_print_line(row, stream);
		fputs(i + 1 < runs->count ? ",\n" : "\n", stream);
	}
	fputs("]\n", stream);
}

void runs_print_csv(const summary_list *runs, FILE *stream)
{
	for (size_t j = 0; j < summary_column_count; j++)
		fprintf(stream, "%s%c", summary_columns[j].key,
			j + 1 < summary_column_count ? ',' : '\n');
	array_each (run, runs) {
		for (size_t j = 0; j < summary_column_count; j++) {
			const json_t *cell = cell_of(run, &summary_columns[j]);

			if (json_is_string(cell))
				csv_put_text(stream, json_string_value(cell));
			else if (json_is_number(cell))
				fprintf(stream, "%.15g", json_number_value(cell));
			fputc(j + 1 < summary_column_count ? ',' : '\n', stream);
		}
	}
}
