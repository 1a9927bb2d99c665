#include "analysis/findings/culprits.h"
#include "base/units.h"

#define GOOD_EFFICIENCY 0.75
#define LEAST_PROGRESS 0.02

static double if_communicating(const struct code_time *time,
			       const void *context __attribute__((unused)))
{
	return time->part == PART_COMMUNICATION;
}

/* What even the busiest rank spends in MPI is not explained by uneven totals. */
static bool mpi_overhead_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct fingerprint *fingerprint = job->fingerprint;
	double efficiency = fingerprint->mpi.communication_efficiency;
	double in_mpi = fingerprint->mpi.time_share;
	/* The efficiency includes MPI-IO, which is no communication. */
	double communicating = fmin(1 - efficiency, fingerprint->budget[PART_COMMUNICATION]);

	if (!(efficiency < GOOD_EFFICIENCY && communicating > 1 - GOOD_EFFICIENCY && in_mpi > 0))
		return false;
	/* This may be a deadlock that was too brief to prove, where tuning is no help. */
	if (efficiency < LEAST_PROGRESS && job_was_cut_off(job))
		return false;
	out->cost_s = communicating * fingerprint_application_s(fingerprint);
	out->summary = alloc_printf("Even the busiest rank spent %s of its time in MPI.",
				    SHARE_TEXT(1 - efficiency));
	out->advice = alloc_string("Either messages are slow, or the slowest rank keeps changing. "
				   "Try fewer ranks, larger messages, or load balancing.");
	culprits_add(out, job->code, if_communicating, NULL);
	return true;
}

const struct finding_rule mpi_overhead_rule = {.id = "mpi-overhead", .detect = mpi_overhead_detect};
