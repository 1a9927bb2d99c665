/*
 * A trial or a pilot must leave the user's files as they are. A job that would work in the user's
 * folder gets a copy of it, and one that names any other of the user's places is refused.
 */
#pragma once

#include "deploy/choices/plan.h"

/* Returns the job as it is to run there, or NULL. */
json_t *private_job(const struct plan *plan, const char *run, struct error *error);
