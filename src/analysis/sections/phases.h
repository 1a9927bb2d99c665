/* Cuts the timeline into phases in which the job behaves alike, and names them. */
#pragma once

#include "analysis/time/job_budget.h"

/* `startup_s` is the time that containers and MPI took to start. The working sets are left null. */
struct fingerprint_phase_list *describe_phases(const struct profile *profile,
					       const struct job_budget *budget, double startup_s,
					       struct fingerprint *out);
