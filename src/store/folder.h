/* The files of runs that an operand names. */
#pragma once

#include "base/array.h"
#include "base/error.h"

/* Together they mark the folder of a deployed run, whose record is no fingerprint. */
#define RUN_RECORD "run.json"
#define RUN_SCRIPT "job.sh"

typedef ARRAY(char *) path_list;

/*
 * Adds a file as it is, and of a folder every *.whorl and *.json at any depth, by name. Warns of a
 * folder below that cannot be read.
 */
bool folder_find_runs(const char *operand, path_list *paths, struct error *error);
void path_list_free(path_list *paths);
/* Of those that are spelt alike, the first stays. */
void path_list_drop_repeats(path_list *paths);
