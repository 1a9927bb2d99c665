/* The job's peak memory and files on tmpfs, and what a memory limit must allow for them. */
#pragma once

#include "analysis/facts/uncounted_io.h"
#include "analysis/files/table.h"
#include "model/fingerprint.h"

/* Returns the most that can have counted against one node's limit, or NAN. */
double describe_memory_peak(const struct file_table *files, struct uncounted_bytes uncounted,
			    double node_peak_bytes, struct fingerprint *out);
