/* Passes the job's `environment` to the steps, with no value in the script or on a command line. */
#pragma once

#include "deploy/planner/plan.h"

/* Lets a script that is run by hand read the values from the job file, unless --set gave one. */
void secrets_write_reading(const struct plan *plan, FILE *script);
void secrets_write_passing(const struct plan *plan, FILE *script);
/* Writes options for mpirun, each after a space. */
void secrets_write_forwarding(const struct plan *plan, const struct job_step *step, FILE *script);
/* Writes a step's command, behind the wrapper that gives the variables their own names. */
void secrets_write_command(const struct plan *plan, const struct job_step *step, FILE *script);
