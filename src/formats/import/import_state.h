/* The state of importing one file: its options, where its runs go, and its skipped rows. */
#pragma once

#include "base/map.h"
#include "formats/import/accounting_record.h"

#define LONGEST_SEPARATOR 15

/* Any of them may be NULL. */
struct import_options {
	const char *fields;    /* the columns of a table with no header, with commas between them */
	const char *delimiter; /* where no header shows it */
	const char *name;      /* for runs that have no name */
	const char *folder;    /* the common folder of all input files, with its final slash */
	bool has_other_files;  /* so that an empty one is no error */
};

struct import_state {
	const char *path;
	struct import_options options;
	struct accounting_records *records;
	struct map pending; /* the importer's incomplete jobs; starts zeroed */
	void *latest;	    /* the item of `pending` that the last row belonged to */
	size_t skipped_count;
	ARRAY(struct error) skipped; /* the first few */
};

/* Notes that the row at that line is left out, and why. */
void import_skip_row(struct import_state *import, size_t line, struct error *why);
/* Warns of the skipped rows. Fails instead if this is the only file and no run is left. */
bool import_report_skipped(struct import_state *import, bool has_runs, struct error *error);
void import_state_free(struct import_state *import);
