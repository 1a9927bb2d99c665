/*
 * Writes the job script's stage-in code. The writers are declared in the order of their output,
 * which uses these shell variables:
 *
 *     $run         this run's folder
 *     $first       the first stage's folder, in a restored run
 *     $work        the working folder
 *     $snapshots   the local inputs, as they were at submission
 *     $fetched     downloads without a sha256, for this run, its later stages or its search
 *     $cache       downloads with a sha256, which all runs share
 */
#pragma once

#include "deploy/planner/plan.h"

/* Borrowed from the job. Empty for a restored run, which reuses the first stage's folder. */
struct job_input_list inputs_of(const struct plan *plan);
bool inputs_has_downloads(const struct plan *plan);
/* As in: work=$run/work */
void inputs_write_work_variable(const struct plan *plan, FILE *script);
/* Defines the shell functions that the next two call. */
void inputs_write_functions(const struct plan *plan, FILE *script);
/* Runs at submission, as in: snapshot_input /home/u/mesh "$snapshots/1" "$work"/mesh */
void inputs_write_fetch_at_submit(const struct plan *plan, FILE *script);
/* Runs when the job starts, as in: cd "$work"; stage_input "$snapshots/1" ./mesh */
void inputs_write_stage_in(const struct plan *plan, FILE *script);
