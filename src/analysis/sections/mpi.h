/* Time in MPI, and the POP efficiencies. */
#pragma once

#include "analysis/code/call_sites.h"
#include "analysis/code/code_profile.h"
#include "analysis/facts/uncounted_io.h"
#include "analysis/time/job_budget.h"

const struct fingerprint_mpi *
describe_mpi(const struct attribution *attribution, const struct process_class *processes,
	     const struct job_budget *budget, const struct code_profile *code,
	     const struct call_sites *sites, struct uncounted_bytes uncounted,
	     struct fingerprint *out);
