/* What a run's script tells `whorl merge` about the job, which no recording of a step knows. */
#pragma once

#include "deploy/planner/plan.h"
#include "model/merge/merge.h"

/* The contents of RUN_DESCRIPTION. */
char *description_text(const struct plan *plan);
/* If the file cannot be read, all of the job's members are unknown. */
struct deployed_job description_read(const char *path);
void description_free(struct deployed_job *job);
