/*
 * A trial or a pilot must not change the user's files. A job that would work in one of the user's
 * folders gets a copy of it, and a job that names any other writable path of the user's is refused.
 */
#pragma once

#include "deploy/planner/plan.h"

/* Returns the job with its paths redirected to the copy in that run's folder, or NULL. */
struct job_file *sandbox_job(const struct plan *plan, const char *run, struct error *error);
