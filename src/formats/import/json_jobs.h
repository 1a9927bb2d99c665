/* Reads JSON records one job at a time, since a year of them would not fit in memory as a tree. */
#pragma once

#include "formats/import/import_state.h"

/* Where the JSON begins, after any warnings that were captured with it. NULL if it is not JSON. */
const char *json_jobs_start(const char *text);
/* Accepts any sequence of documents with a "jobs" list, bare lists of jobs, and single jobs. */
bool json_jobs_import(struct import_state *import, const char *text, struct error *error);
