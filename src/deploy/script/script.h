/*
 * A plan as a self-contained Bash script. Its parts share the shell variables run, work, fetched,
 * snapshots, cache, image, step and status.
 */
#pragma once

#include "deploy/planner/plan.h"

/* With this argument the script only downloads and builds, which a compute node may not be able to
 * do. */
#define SCRIPT_PREPARE "prepare"

/* `run` is its folder, and `fetched` is for downloads. whorl does not submit a dry run. */
char *script_make(const struct plan *plan, const char *run, const char *fetched, bool is_dry_run,
		  struct error *error);
/* Whether it has anything to download, copy or build. */
bool script_prepares(const struct plan *plan);
/* Fails if a local input or image is missing. */
bool script_check_files(const struct plan *plan, struct error *error);
