/* A gap is a part of the job that the recording missed, such as a node, a container or the end. */
#pragma once

#include "analysis/facts/process_class.h"
#include "analysis/facts/uncounted_io.h"
#include "model/fingerprint.h"

/*
 * Lists the gaps in `out`. Returns false if the job's real work ran outside the recording.
 * `classes` is indexed by process id, `seen_ranks` counts the recorded MPI ranks, and `active_s` is
 * how long the application ran.
 */
bool describe_gaps(const struct profile *profile, const struct process_class *classes,
		   struct uncounted_bytes uncounted, const struct fingerprint_job *job,
		   double seen_ranks, double active_s, struct fingerprint *out);
/* Nulls the figures that the gaps make misleading. Call it last, with describe_gaps's result. */
void gaps_withhold(const struct profile *profile, bool has_work, struct fingerprint *fingerprint);
