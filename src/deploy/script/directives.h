/* The scheduler's directives, such as the #SBATCH lines. */
#pragma once

#include "deploy/planner/plan.h"

/* The plan's scheduler must have a queue. */
void directives_write(const struct plan *plan, FILE *script);
/* The job's own log files. Both are NULL for a pilot or a trial, and on this machine. */
struct job_log directives_log(const struct plan *plan);
