/* What to change in each runtime, so that it collects less garbage. */
#pragma once

#include "analysis/findings/finding.h"

enum heap_collector {
	COLLECTOR_NONE,
	COLLECTOR_JAVA,
	COLLECTOR_V8,
	COLLECTOR_GO,
	COLLECTOR_R,
	COLLECTOR_PYTHON,
	COLLECTOR_COUNT,
};

/* The collections of one process. The times are wall time in which they held it up. */
struct collections {
	enum heap_collector collector;
	double lost_s, young_s, requested_s;
};

/*
 * Writes the advice, with its `change` and the heap among the evidence. Returns the share of the
 * lost time that it would save, which is NAN if unknown, and 0 if there is no advice.
 */
double heap_advise(const struct diagnosis *job, const struct profile_process *process,
		   const struct collections *collections, struct fingerprint_finding *out);
