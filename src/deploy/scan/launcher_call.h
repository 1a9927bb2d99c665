/* Finds steps that call srun or mpirun themselves, in their own text or in a shell script. */
#pragma once

#include "deploy/config/job.h"

/* The name of the launcher that the step calls, or NULL. */
char *launcher_called_by(const struct job_file *job, const struct job_step *step);
/* Refuses an MPI step that calls one, because each of its ranks would. */
bool launcher_check_steps(const struct job_file *job, struct error *error);
