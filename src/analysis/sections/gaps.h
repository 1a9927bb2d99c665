/* The ways in which a recording can cover less than the whole job. */
#pragma once

#include "analysis/facts/process_class.h"
#include "analysis/facts/uncounted_io.h"
#include "model/fingerprint.h"

/* Returns whether the job's work ran inside the recording. */
bool describe_gaps(const struct profile *profile, const struct process_class *processes,
		   struct uncounted_bytes uncounted, const struct fingerprint_job *job,
		   double seen_ranks, double active_s, struct fingerprint *out);
/* Takes a fingerprint with all its sections, and makes null what the gaps would falsify. */
void gaps_withhold(const struct profile *profile, bool has_work, struct fingerprint *fingerprint);
