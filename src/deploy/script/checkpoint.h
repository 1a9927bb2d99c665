/*
 * Moves a running step with CRIU. The link `owner` in the first run's folder can be created only
 * once. It says whether the original or the copy may continue, so they never both write.
 */
#pragma once

#include "deploy/planner/plan.h"

/* The script calls itself with these arguments. */
#define SCRIPT_CHECKPOINT "keep"
#define SCRIPT_RESTORE "resume"

void checkpoint_write(const struct plan *plan, FILE *script);
/* To append to a shell condition: a run that gave the job away, or never got it, stages out
 * nothing. */
const char *checkpoint_owner_condition(const struct plan *plan);
