/* Finds the profiles and fingerprints that a command's operand stands for. */
#pragma once

#include "base/error.h"
#include "base/text_list.h"

/* These two files mark a run folder of `whorl deploy`, whose run.json is not a fingerprint. */
#define RUN_RECORD "run.json"
#define RUN_SCRIPT "job.sh"

/*
 * Adds a file as it is. For a folder, adds every *.whorl and *.json below it, sorted by name, and
 * warns of subfolders that cannot be read.
 */
bool folder_find_runs(const char *operand, text_list *paths, struct error *error);
/* Keeps the first of paths that are spelt the same. */
void paths_drop_duplicates(text_list *paths);
