/* Adds the runs in a Nextflow trace, or in the output of `sacct -P`, to a history. */
#pragma once

#include "formats/import/past_run.h"

/* `name` is what errors call the text. `fields` is as for layout_find. */
bool import_text(struct past_runs *history, const char *text, const char *name, const char *fields,
		 struct error *error);
bool import_file(struct past_runs *history, const char *path, const char *fields,
		 struct error *error);
