/* An importer turns the rows of one tool's table into job records. dialect.c lists them all. */
#pragma once

#include "formats/import/import_state.h"
#include "model/slurm_states.h"

#define MOST_COLUMNS 32

struct importer;

/* Indexed by the importer's column numbers. A cell is NULL if it is absent, empty or truncated. */
struct row {
	const struct importer *importer;
	const char *cells[MOST_COLUMNS];
	const char *truncated[MOST_COLUMNS]; /* what sacct kept of a cell, with its + */
	bool is_invalid;
	struct error *error; /* receives the first error */
};

/* The type of a column. These tools do not quote, so types decide which cell has a separator. */
enum content {
	CONTENT_WORD,	     /* has no separator; the default */
	CONTENT_KNOWN_WORD,  /* one of a small set, such as a user */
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

struct importer {
	const char *name;
	const char *columns[MOST_COLUMNS];
	const struct column_content *contents; /* the first that matches; ends with a NULL one */
	const struct state_word *states;       /* ends with a NULL word */
	int name_column;		       /* here "NA" is a name, and not an empty cell */
	/* Bit masks. A file needs at least one column from each. */
	unsigned identity_columns, time_columns;
	unsigned span_columns; /* start and end, which give a run time only together */
	unsigned hint_columns; /* ambiguity between only these does not reject a row */
	const char *how_to_write;
	/* Reads one row. It adds no run if it marks the row invalid. */
	void (*take)(struct row *row, struct import_state *import);
	/* Optional. Gets the leading cells of a row that could not be split. */
	void (*note_bad_row)(struct row *row, struct import_state *import);
	void (*finish)(struct import_state *import); /* or NULL */
};

extern const struct importer nextflow_importer, sacct_importer, snakemake_importer;

#define COLUMN_BIT(column) (1U << (column))
#define EMPTY_CELLS NAME_LIST("", "-", "NA", "N/A", "NaN", "nan")

/* Each returns NAN for an empty cell, and marks the row invalid if the cell does not parse. */
double row_count(struct row *row, int column);
double row_percent(struct row *row, int column);
double row_bytes(struct row *row, int column);
double row_seconds(struct row *row, int column, double unit_s);
/* Returns `value`, as parsed from the cell. NAN marks the row invalid, and suggests `example`. */
double row_checked(struct row *row, int column, double value, const char *example);
/* Goes by the first word. JOB_STATE_COUNT if the cell is empty, or truncated and ambiguous. */
enum job_state row_state(struct row *row, int column);
