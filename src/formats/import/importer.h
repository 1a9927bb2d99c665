/* Readers of other tools' accounts. A new one is a file here and a row in layout.c. */
#pragma once

#include "base/map.h"
#include "formats/import/past_run.h"

#define MOST_COLUMNS 32

struct importer;

/* Cells are by the importer's own numbers, and NULL where the column is absent or empty. */
struct row {
	const struct importer *importer;
	const char *cells[MOST_COLUMNS];
	bool is_wrong;
	struct error *error; /* gets the first thing that is wrong */
};

struct importer {
	const char *name;
	const char *columns[MOST_COLUMNS];
	int name_column; /* the one that may have the separator in it */
	/* Of each of these two sets of columns, a file needs one. */
	unsigned identity_columns, time_columns;
	const char *how_to_write;
	/* `pending` is the importer's own, starts zeroed, and lasts for one file. */
	void (*take)(struct row *row, struct map *pending, struct past_runs *history);
	void (*finish)(struct map *pending, struct past_runs *history); /* or NULL */
};

extern const struct importer nextflow_importer, sacct_importer;

#define COLUMN_BIT(column) (1U << (column))

/* Each gives NAN for an empty cell, and makes the row wrong if the cell cannot be read. */
double row_count(struct row *row, int column);
double row_percent(struct row *row, int column);
double row_bytes(struct row *row, int column);
double row_seconds(struct row *row, int column, double unit_s);
/* Passes on `value`, which was made of the cell. `example` shows a cell that would have done. */
double row_checked(struct row *row, int column, double value, const char *example);

struct state_word {
	const char *word;
	enum job_state state;
};

/* By the cell's first word. `words` ends with a NULL word. JOB_STATE_COUNT for an empty cell. */
enum job_state row_state(struct row *row, int column, const struct state_word *words);
