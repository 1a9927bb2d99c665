/* Two runs that work in one folder at the same time would stage out each other's results. */
#pragma once

#include "deploy/runs/run_folder.h"

/* The absolute paths of the outputs, if the job works in one of the user's folders. */
text_list outputs_in_place(const struct job_file *job);
/* Fails if a queued or running run of that stem writes one of those outputs too. */
bool output_conflict_check(const text_list *outputs, const char *stem, struct error *error);
