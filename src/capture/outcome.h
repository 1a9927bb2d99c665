/* How a command ended, as its parent learns it. */
#pragma once

#include <sys/resource.h>

#include "model/profile_writer.h"

/* `usage` may be NULL, and a `wait_status` below 0 is not known. */
void outcome_store(struct profile_writer *writer, int64_t command_ns, int wait_status,
		   const struct rusage *usage);
/* Stores only the largest process's peak RSS from `usage`. */
void outcome_store_largest(struct profile_writer *writer, const struct rusage *usage);
/* From two counts of a cgroup's OOM kills. The limit is 0 where there is none. */
void outcome_store_kills(struct profile_writer *writer, uint64_t kills, uint64_t kills_before,
			 int64_t limit_bytes);
