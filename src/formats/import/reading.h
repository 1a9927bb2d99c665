/* The import of one file: where its runs go, and the rows that could not be read. */
#pragma once

#include "base/map.h"
#include "formats/import/past_run.h"

#define LONGEST_SEPARATOR 15

/* Any of them may be NULL. */
struct import_options {
	const char *fields;    /* the columns of a table with no header, with commas between them */
	const char *delimiter; /* where no header shows it */
	const char *name;      /* for the runs that their file gives none */
	const char *folder;    /* which all files of the import are in, with its last slash */
	bool has_other_files;  /* so that an empty one is no error */
};

struct reading {
	const char *path;
	struct import_options options;
	struct past_runs *history;
	struct map pending; /* the importer's own, which starts zeroed */
	void *latest;	    /* the item of `pending` that the last row was of */
	size_t skipped_count;
	ARRAY(struct error) skipped; /* the first few */
};

/* Notes that the row at that line is left out, and why. */
void reading_skip(struct reading *reading, size_t line, struct error *why);
/* Warns of what was skipped. If that leaves the file without a run, it is an error instead. */
bool reading_report(struct reading *reading, bool has_runs, struct error *error);
void reading_free(struct reading *reading);
