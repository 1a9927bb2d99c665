/* Runs that work in one folder at once, and would deliver each other's outputs. */
#pragma once

#include "deploy/choices/plan.h"
#include "deploy/run_folder.h"

/* The outputs that the steps make in a folder that is not the run's own, as whole paths. */
json_t *rivals_outputs(const struct plan *plan);
/* Fails if a run of that stem has one of those outputs, and `is_alive`. */
bool rivals_check(const json_t *outputs, const char *stem,
		  bool (*is_alive)(const struct run_folder *run), struct error *error);
