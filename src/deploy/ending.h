/* Whether a limit ended a run. The kill may have taken its profile and its status with it. */
#pragma once

#include "deploy/run_folder.h"

/* `fingerprint` may be NULL. */
bool ending_is_for_memory(const struct run_folder *run, const json_t *fingerprint);
bool ending_is_for_time(const struct run_folder *run);
