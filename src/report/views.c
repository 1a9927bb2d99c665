#include "report/views.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "compare/condition.h"
#include "report/csv.h"
#include "report/page.h"

#define MOST_COLUMNS 16
#define WIDEST_CELL 32

static const char *key_of(const struct site_answer *answer, const struct site_column *column)
{
	return *column->key ? column->key : answer->grouping;
}

/* Counts are added up as reals. */
static json_t *cell_of(const struct site_answer *answer, size_t row,
		       const struct site_column *column)
{
	const char *key = key_of(answer, column);
	json_t *value = json_object_get(json_array_get(answer->rows, row), key);

	if (!json_is_number(value))
		return json_is_string(value) || json_is_boolean(value) ? json_incref(value)
								       : json_null();
	return (unit_of_key(key) == UNIT_OF_BYTES || strstr(key, "jobs") || strstr(key, "calls")
			? json_count
			: json_figure)(json_number_value(value));
}

static char *text_of(const struct site_answer *answer, size_t row, const struct site_column *column)
{
	AUTO_JSON json_t *cell = cell_of(answer, row, column);
	double number = json_number_value(cell);

	if (!json_is_number(cell))
		return text_abridged(json_string_value(cell) ?: "-", WIDEST_CELL);
	if (unit_of_key(column->key) != UNIT_OF_NUMBER)
		return alloc_string(UNIT_TEXT_OF(unit_of_key(column->key), number));
	return alloc_printf("%.*f",
			    json_is_integer(cell) || number >= 100 ? 0
			    : number >= 1			   ? 1
								   : 3,
			    number);
}

/* The headings are row -1. */
static void add_row(struct page *page, const struct site_answer *answer, ssize_t row,
		    const size_t *widths, const bool *has_numbers)
{
	AUTO_FREE char *line = NULL;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&line, &size));

	for (const struct site_column *column = answer->view->columns; column->key; column++) {
		size_t index = column - answer->view->columns;

		if (!column->heading)
			continue;

		AUTO_FREE char *text =
			row < 0 ? alloc_string(*column->key ? column->heading : answer->grouping)
				: text_of(answer, row, column);
		int padding = widths[index] - text_columns(text);

		fprintf(stream, "%*s%s%*s  ", has_numbers[index] ? padding : 0, "", text,
			has_numbers[index] ? 0 : padding, "");
	}
	fclose(stream);
	while (size && line[size - 1] == ' ')
		line[--size] = '\0';
	array_push(&page->lines, {row < 0 ? STYLE_FAINT : STYLE_PLAIN, TAKE(line)});
}

void site_print_text(const struct site_answer *answer, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	size_t widths[MOST_COLUMNS] = {0}, all = json_array_size(answer->rows);
	bool has_numbers[MOST_COLUMNS] = {0};

	for (const struct site_column *column = answer->view->columns; column->key; column++) {
		size_t index = column - answer->view->columns;

		widths[index] = strlen(*column->key ? column->heading ?: "" : answer->grouping);
		for (size_t row = 0; row < answer->shown; row++) {
			AUTO_FREE char *text = text_of(answer, row, column);

			widths[index] = MAX(widths[index], text_columns(text));
			has_numbers[index] |= json_is_number(
				json_object_get(json_array_get(answer->rows, row), column->key));
		}
	}
	for (ssize_t row = -1; all && row < (ssize_t)answer->shown; row++)
		add_row(&page, answer, row, widths, has_numbers);
	if (all > answer->shown)
		page_line(&page, STYLE_FAINT, "%zu more with --limit %zu", all - answer->shown,
			  all);
	if (all)
		page_line(&page, STYLE_PLAIN, "%s", "");
	page_paragraph(&page, all ? STYLE_FAINT : STYLE_PLAIN, "",
		       all ? answer->view->explanation : answer->view->when_empty);
	page_print(&page, stream);
}

void site_print_json(const struct site_answer *answer, FILE *stream)
{
	AUTO_JSON json_t *object = json_object();

	fputs("[\n", stream);
	for (size_t row = 0; row < answer->shown; row++) {
		for (const struct site_column *column = answer->view->columns; column->key;
		     column++)
			json_object_set_new(object, key_of(answer, column),
					    cell_of(answer, row, column));
		json_print_line(object, stream);
		fputs(row + 1 < answer->shown ? ",\n" : "\n", stream);
	}
	fputs("]\n", stream);
}

void site_print_csv(const struct site_answer *answer, FILE *stream)
{
	for (const struct site_column *column = answer->view->columns; column->key; column++)
		fprintf(stream, "%s%c", key_of(answer, column), column[1].key ? ',' : '\n');
	for (size_t row = 0; row < answer->shown; row++) {
		for (const struct site_column *column = answer->view->columns; column->key;
		     column++) {
			AUTO_JSON json_t *cell = cell_of(answer, row, column);

			if (json_is_string(cell))
				csv_put_text(stream, json_string_value(cell));
			else if (!json_is_null(cell))
				json_dumpf(cell, stream, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
			fputc(column[1].key ? ',' : '\n', stream);
		}
	}
}
