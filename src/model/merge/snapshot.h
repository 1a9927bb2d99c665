/* A small copy of a profile that is still being written, to be merged on another node. */
#pragma once

#include "model/profile.h"

/* Totals stay exact under these. Threads, processes and connections are all kept. */
struct snapshot_limits {
	size_t paths, stack_samples, times;
	bool keeps_address_samples;
};

/* One node's part, such that a job's snapshots together stay quick to merge. */
struct snapshot_limits snapshot_limits_for(size_t nodes, size_t node);
/* `path` is an empty file. It gets no traced calls. */
bool snapshot_write(const char *profile, struct snapshot_limits limits, const char *path,
		    struct error *error);
