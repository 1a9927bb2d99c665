/* Turns a plan into a run folder and a submitted job. */
#pragma once

#include "deploy/planner/plan.h"

/*
 * Creates the next folder of `stem`, downloads and builds, and submits the script. `run` has only
 * its record so far. `fetched` is a folder for downloads that runs share, or NULL.
 */
bool submit_run(struct run_folder *run, const struct plan *plan, const char *stem,
		const char *fetched, struct error *error);
/* Whether the scheduler would accept the job. Its script is briefly in that run's folder. */
bool submit_test(const struct plan *plan, const struct run_folder *beside, struct error *error);
