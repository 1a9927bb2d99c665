/* Adds the runs in the accounts of Slurm, PBS, Nextflow or Snakemake to a history. */
#pragma once

#include "formats/import/reading.h"

/* `path` is what messages call the text. `options` may be NULL. Bad rows get warnings. */
bool import_text(struct past_runs *history, const char *text, const char *path,
		 const struct import_options *options, struct error *error);
bool import_file(struct past_runs *history, const char *path, const struct import_options *options,
		 struct error *error);
