/* Chooses the GPUs, the memory limit and the time limit. */
#pragma once

#include "deploy/planner/plan.h"

/* Those that the job file sets. */
struct plan_limits requested_limits(const struct plan_candidate *on, struct plan_notes *notes);
/* Adds those that earlier runs suggest. The plan has the requested ones, and every other choice. */
struct plan_limits choose_limits(const struct plan *plan, struct plan_notes *notes);
