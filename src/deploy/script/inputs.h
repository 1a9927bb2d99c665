/* Stages in the inputs, as they were at submission, and sets up the working folder. */
#pragma once

#include "deploy/planner/plan.h"

/* An empty list if the run stages in nothing. It is borrowed from the job. */
struct job_input_list inputs_of(const struct plan *plan);
bool inputs_has_downloads(const struct plan *plan);
void inputs_write_folder_name(const struct plan *plan, FILE *script);
void inputs_write_functions(const struct plan *plan, FILE *script);
void inputs_write_preparing(const struct plan *plan, FILE *script);
void inputs_write_working_folder(const struct plan *plan, FILE *script);
