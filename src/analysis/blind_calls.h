/* The ways in which a process can move bytes that the probes do not count. */
#pragma once

#include "model/profile.h"

/* By process id, the reason or NULL. Index 0 has a reason of any of the application's. */
const char **blind_calls_by_process(const struct profile *profile);
/* The same for opens, metadata calls and failures, where the bytes are whole. */
const char **blind_metadata_by_process(const struct profile *profile);
