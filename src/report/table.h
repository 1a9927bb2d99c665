/*
 * The one writer of tables, as aligned text, JSON or CSV. It asks for one row at a time and keeps
 * none, so a table may have millions. Users' text cannot steer a terminal or run in a spreadsheet.
 *
 *	static const struct table_column columns[] = {
 *		{"name", "job", .max_width = 30},
 *		{"wall_s", "time", .unit = UNIT_OF_SECONDS},
 *	};
 *
 *	static void fill(struct table_row *row, size_t index, const void *jobs)
 *	{
 *		table_text(row, ((const struct job *)jobs)[index].name);
 *		table_number(row, ((const struct job *)jobs)[index].wall_s);
 *	}
 *
 *	table_print(&(struct table_spec){columns, COUNT_OF(columns), count, fill,
 *					 .context = jobs},
 *		    format, stream);
 */
#pragma once

#include "base/units.h"
#include "model/schema/schema.h"
#include "report/format.h"
#include "report/page.h"

#define TABLE_MAX_COLUMNS 64

struct table_column {
	const char *name;    /* the key in JSON and CSV; NULL leaves the column out of them */
	const char *heading; /* NULL leaves the column out of the text */
	/* The rest applies to text only. */
	enum unit unit;
	bool is_right; /* aligned right even if it has no number */
	size_t min_width;
	size_t max_width; /* a longer cell loses its middle; 0 for no limit, otherwise over 3 */
	bool is_optional; /* left out if all its cells are null, or if the last column needs room */
};

struct table_row;

struct table_spec {
	const struct table_column *columns;
	size_t column_count, row_count;
	/* Adds one cell for each column, in order. Text calls it twice: first to measure. */
	void (*fill)(struct table_row *row, size_t index, const void *context);
	const void *context;
	/* The texts are raw bytes, such as file names, which JSON then escapes reversibly. */
	bool has_raw_text;
	/* The rest applies to text only. */
	const char *indent;
	size_t gap;		 /* spaces between columns; 0 means 2 */
	bool has_strong_heading; /* otherwise it is faint */
	/* If set, lines fit PAGE_COLUMNS, and optional columns give way to leave this much. */
	size_t last_column_room;
};

/* NAN, NULL and an unknown flag are null in JSON, empty in CSV and "-" in text. */
void table_number(struct table_row *row, double number); /* JSON and CSV keep six decimals */
void table_text(struct table_row *row, const char *text);
void table_flag(struct table_row *row, struct flag flag);
/* Replaces what the text shows for the cell just added. JSON and CSV keep the value. */
void table_show(struct table_row *row, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void table_style(struct table_row *row, enum style style);

/* A cell that is a list of records. CSV has it as JSON, and text needs table_show. */
void table_begin_list(struct table_row *row);
void table_begin_record(struct table_row *row);
/* The field's value is the text, or the number if the text is NULL. */
void table_field(struct table_row *row, const char *key, const char *text, double number);
void table_end_list(struct table_row *row);

/* A table without rows is nothing in text, an empty array in JSON, and the header in CSV. */
void table_print(const struct table_spec *table, enum format format, FILE *stream);
/* Adds the text to a page. The heading is left out if no column's heading has any text. */
void table_add(const struct table_spec *table, struct page *page);

/* For text that has other lines between its rows. */
struct table_layout {
	const struct table_spec *table;
	size_t widths[TABLE_MAX_COLUMNS]; /* 0 for a column that is left out */
	bool is_right[TABLE_MAX_COLUMNS];
};

struct table_layout table_measure(const struct table_spec *table);
void table_add_heading(const struct table_layout *layout, struct page *page);
void table_add_row(const struct table_layout *layout, size_t index, struct page *page);
