/* Whether a limit ended a run. The kill may also have cost the run its profile and its status. */
#pragma once

#include "deploy/runs/run_folder.h"

/* Whether it failed after running for about that long, which may be NAN. */
bool run_reached(const struct run_folder *run, double limit_s);
bool run_hit_time_limit(const struct run_folder *run);
/* `fingerprint` may be NULL. */
bool run_hit_memory_limit(const struct run_folder *run, const struct fingerprint *fingerprint);
