/* Stages out the outputs, and backs up the files that they replace. */
#pragma once

#include "deploy/planner/plan.h"

/* An empty list if the run stages out nothing. It is borrowed from the job. */
struct job_output_list outputs_of(const struct plan *plan);
void outputs_write_functions(const struct plan *plan, FILE *script);
void outputs_write_backup(const struct plan *plan, FILE *script);
void outputs_write_staging(const struct plan *plan, FILE *script);
