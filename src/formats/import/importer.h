/* Readers of other tools' accounts. A new table is a file here and a row in layout.c. */
#pragma once

#include "formats/import/reading.h"

#define MOST_COLUMNS 32

struct importer;

/* Cells are by the importer's own numbers, and NULL where the column is absent, empty or cut. */
struct row {
	const struct importer *importer;
	const char *cells[MOST_COLUMNS];
	const char *stubs[MOST_COLUMNS]; /* what is left of a cell that was cut short, with its + */
	bool is_wrong;
	struct error *error; /* gets the first thing that is wrong */
};

/* What a column may hold. These tools quote nothing, so only this tells whose a separator is. */
enum content {
	CONTENT_WORD,	     /* no separator; what an unlisted column holds */
	CONTENT_KNOWN_WORD,  /* one of few, such as a user */
	CONTENT_JOB_ID,	     /* 12, 12_3.batch or 12_[4,6] */
	CONTENT_FIGURE,	     /* a number, a size or a length of time */
	CONTENT_AMOUNT,	     /* a count or a size */
	CONTENT_CLOCK,	     /* 1-02:03:04 or 0:0 */
	CONTENT_DATE,	     /* in any form */
	CONTENT_STATE,	     /* one of the importer's */
	CONTENT_LIST,	     /* n[1,3],m2 */
	CONTENT_PAIRS,	     /* cpu=8,mem=4G */
	CONTENT_TAGGED_NAME, /* ALIGN (a, b) */
	CONTENT_CONSTRAINT,  /* a100|h100 */
	CONTENT_TEXT,	     /* anything, but seldom a separator or a newline */
	CONTENT_PATH,	     /* the same, and it begins with a slash */
	CONTENT_SUBMIT_LINE, /* anything that begins with a command of Slurm's */
	CONTENT_SCRIPT,	     /* anything */
};

/* A shell pattern of column names, in lower case and without spaces or underscores. */
struct column_content {
	const char *pattern;
	enum content content;
};

struct state_word {
	const char *word;
	enum job_state state;
};

struct importer {
	const char *name;
	const char *columns[MOST_COLUMNS];
	const struct column_content *contents; /* the first that matches; ends with a NULL one */
	const struct state_word *states;       /* ends with a NULL word */
	int name_column;		       /* in which "NA" is a name */
	/* Of each of these two sets of columns, a file needs one. */
	unsigned identity_columns, time_columns;
	unsigned span_columns; /* a start and an end, which tell a time only together */
	unsigned hint_columns; /* a row is read even if it is not sure where these end */
	const char *how_to_write;
	/* Adds no run if it makes the row wrong. */
	void (*take)(struct row *row, struct reading *reading);
	/* Is told of a row that could not be cut into cells. It has only its first ones. Or NULL.
	 */
	void (*lose)(struct row *row, struct reading *reading);
	void (*finish)(struct reading *reading); /* or NULL */
};

extern const struct importer nextflow_importer, sacct_importer, snakemake_importer;

#define COLUMN_BIT(column) (1U << (column))
#define EMPTY_CELLS NAME_LIST("", "-", "NA", "N/A", "NaN", "nan")

/* Each gives NAN for an empty cell, and makes the row wrong if the cell cannot be read. */
double row_count(struct row *row, int column);
double row_percent(struct row *row, int column);
double row_bytes(struct row *row, int column);
double row_seconds(struct row *row, int column, double unit_s);
/* Passes on `value`, which was made of the cell. `example` shows a cell that would have done. */
double row_checked(struct row *row, int column, double value, const char *example);
/* By the cell's first word. JOB_STATE_COUNT for an empty cell, or a stub that could be two. */
enum job_state row_state(struct row *row, int column);
