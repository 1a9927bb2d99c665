/* Reads accounts that are JSON, a job at a time: a year's would not fit in memory as one tree. */
#pragma once

#include "formats/import/reading.h"

/* Where the JSON begins, after any messages that were caught with it. NULL for other text. */
const char *json_jobs_start(const char *text);
/* Takes documents with a list of "jobs", lists of jobs, and lone jobs, one after another. */
bool json_jobs_import(struct reading *reading, const char *text, struct error *error);
