/* Reads the accounting records of Slurm, PBS, Nextflow or Snakemake. */
#pragma once

#include "formats/import/import_state.h"

/* `path` is used in messages. `options` may be NULL. Bad rows are skipped with a warning. */
bool import_text(struct accounting_records *records, const char *text, const char *path,
		 const struct import_options *options, struct error *error);
bool import_file(struct accounting_records *records, const char *path,
		 const struct import_options *options, struct error *error);
