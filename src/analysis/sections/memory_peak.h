/* The job's peak memory, and what a memory limit must allow for it. */
#pragma once

#include "model/fingerprint.h"
#include "model/profile.h"

/* Returns the most that can have counted against one node's limit, or NAN. */
double describe_memory_peak(const struct profile *profile, double node_peak_bytes,
			    double tmpfs_bytes, struct fingerprint *out);
