/* The srun or mpirun command that starts a step's ranks. */
#pragma once

#include "deploy/planner/plan.h"

bool launcher_is_srun(const struct plan *plan, const struct job_step *step);
/* Returns whether it wrote anything. */
bool launcher_write(const struct plan *plan, const struct job_step *step, FILE *script);
