/* How a command ended, as its parent learns it. */
#pragma once

#include <sys/resource.h>

#include "model/profile_writer.h"

/* `usage` may be NULL, and a `wait_status` below 0 is not known. */
void outcome_store(struct profile_writer *writer, int64_t command_ns, int wait_status,
		   const struct rusage *usage);
