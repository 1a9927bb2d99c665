/* The ways in which a recording can cover less than the whole job. */
#pragma once

#include "analysis/facts/process_class.h"
#include "analysis/facts/uncounted_io.h"
#include "model/fingerprint.h"

/*
 * Lists the gaps, and makes the figures null that they would falsify, so it comes after all other
 * sections. Returns whether the job's work ran inside the recording.
 */
bool describe_gaps(const struct profile *profile, const struct process_class *processes,
		   struct uncounted_bytes uncounted, const struct fingerprint_job *job,
		   double seen_ranks, double active_s, struct fingerprint *out);
