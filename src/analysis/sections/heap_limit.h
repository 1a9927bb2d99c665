/* Java and Node size their default heap as a share of the memory limit, and fail when it is full.
 */
#pragma once

#include "model/profile.h"

/* The memory limit under which such a heap would hold what the job used. NAN if there is none. */
double default_heap_limit_bytes(const struct profile *profile);
