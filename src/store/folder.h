/* Finds the profiles and fingerprints that a command's operand stands for. */
#pragma once

#include "base/error.h"
#include "base/text_list.h"

/* These two files mark a run folder of `whorl deploy`, whose run.json is not a fingerprint. */
#define RUN_RECORD "run.json"
#define RUN_SCRIPT "job.sh"

/*
 * Adds a file as it is. For a folder, adds every *.whorl and *.json below it, sorted by name.
 * It silently leaves out what is private to other users, and their links in a shared folder.
 */
bool folder_find_runs(const char *operand, text_list *paths, struct error *error);
/* Adds the profiles that the caller's recorders are still writing for that folder. */
void folder_find_spooled(const char *folder, text_list *paths);
/* Keeps the first of paths that are spelt the same. */
void paths_drop_duplicates(text_list *paths);
