/* Divides the ranks' time in MPI among the calls, and each call's among its callers. */
#pragma once

#include "analysis/code/call_sites.h"
#include "analysis/code/code_profile.h"

/* The figures behind `mpi.time_share`. Times are summed over the ranks. */
struct mpi_time_totals {
	const bool *is_caller; /* by thread: it is the one that stands for its rank */
	double wall_s;
	double calls_s; /* outside MPI_Init and MPI_Finalize */
	double setup_s; /* in those two, beyond the quickest rank's time */
};

struct fingerprint_mpi_call_list mpi_calls_list(const struct code_profile *code,
						const struct call_sites *sites,
						const struct mpi_time_totals *totals);
