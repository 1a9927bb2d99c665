#include "analysis/findings/culprits.h"
#include "analysis/findings/serial_phase.h"
#include "base/units.h"

#define GOOD_BALANCE 0.9

struct rank_load {
	double rank, useful_s;
};

struct rank_pair {
	const int *rank_of_thread;
	double busiest, idlest;
};

static double io_imbalance_cost_s(const struct fingerprint *fingerprint)
{
	const struct fingerprint_finding *finding = fingerprint_find(fingerprint, "io-imbalance");

	return finding ? fmax(finding->cost_s, 0) : 0;
}

/* What the busiest rank does outside MPI, beyond what the idlest does. */
static double excess(const struct code_time *time, const void *context)
{
	const struct rank_pair *ranks = context;
	int rank = ranks->rank_of_thread[time->thread];

	return time->role >= ROLE_MPI || time->part == PART_COMMUNICATION
		       ? 0
		       : (rank == ranks->busiest) - (rank == ranks->idlest);
}

/* Every rank waits for the busiest, so evening the work out would save its excess over the mean. */
static bool imbalance_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct fingerprint *fingerprint = job->fingerprint;
	double balance = fingerprint->mpi.load_balance;
	struct rank_load most = {0, 0}, least = {0, INFINITY};

	array_each (rank, &fingerprint->mpi.per_rank) {
		struct rank_load load = {rank->rank, rank->wall_s - rank->mpi_s};

		most = load.useful_s > most.useful_s ? load : most;
		least = load.useful_s < least.useful_s ? load : least;
	}
	if (!(balance < GOOD_BALANCE))
		return false;
	/* A serial phase and uneven I/O load one rank too, and have their own findings. */
	out->cost_s = (1 - balance) * most.useful_s -
		      fmax(serial_phases_cost_s(job), io_imbalance_cost_s(fingerprint));
	if (!(out->cost_s >= NOTABLE_SHARE * fingerprint_application_s(fingerprint)))
		return false;
	out->summary = alloc_printf(
		"The load is imbalanced: rank %.0f spent %s outside MPI, and rank %.0f only %s.",
		most.rank, SECONDS_TEXT(most.useful_s), least.rank, SECONDS_TEXT(least.useful_s));
	out->advice = alloc_string(
		"Turn on the program's load balancing, or divide the problem more evenly.");
	culprits_add(out, job->code, excess,
		     &(struct rank_pair){job->code->rank_of_thread, most.rank, least.rank});
	return true;
}

const struct finding_rule imbalance_rule = {.id = "imbalance", .detect = imbalance_detect};
