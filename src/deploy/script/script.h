/* A plan as a Bash script that needs nothing else to run. */
#pragma once

#include "base/words.h"
#include "deploy/choices/plan.h"

/* With this argument the script only fetches and builds, which a compute node may be unable to. */
#define SCRIPT_PREPARE "prepare"

/*
 * `run` is its folder, and `fetched` that for what it downloads. `settings` is NULL if whorl will
 * submit it, and otherwise what --set has changed.
 */
char *script_make(const struct plan *plan, const char *run, const char *fetched,
		  const struct words *settings, struct error *error);
/* Whether it has anything to fetch, check or build. */
bool script_prepares(const struct plan *plan);
/* Fails for an input or image that should be on this machine, and is not. */
bool script_check_files(const struct plan *plan, struct error *error);
