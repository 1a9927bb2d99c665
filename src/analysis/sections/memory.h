/* Page faults, NUMA placement, heap limits, and the working set of the job and of each phase. */
#pragma once

#include "analysis/time/job_budget.h"

void describe_memory(const struct attribution *attribution, const address_list *addresses,
		     const struct job_budget *budget, struct fingerprint_phase_list *phases,
		     struct fingerprint *out);
