#include "analysis/findings/finding.h"
#include "base/units.h"

#define GOOD_BALANCE 0.9

struct load {
	double rank, useful_s;
};

/* Every rank waits for the busiest, so evening the work out would save its excess over the mean. */
static bool imbalance_detect(const json_t *fingerprint, struct finding *out)
{
	double balance = json_number_at(fingerprint, "mpi.load_balance"), serial_s;
	struct load most = {0, 0}, least = {0, INFINITY};
	json_t *rank;
	size_t index;

	json_array_foreach (json_at(fingerprint, "mpi.per_rank"), index, rank) {
		struct load load = {json_number_at(rank, "rank"),
				    json_number_at(rank, "wall_s") - json_number_at(rank, "mpi_s")};

		most = load.useful_s > most.useful_s ? load : most;
		least = load.useful_s < least.useful_s ? load : least;
	}
	/* A serial phase and uneven I/O load one rank too, and have their own findings. */
	out->cost_s =
		(1 - balance) * most.useful_s - fmax(finding_serial_cost_s(fingerprint, &serial_s),
						     finding_cost_s(fingerprint, "io-imbalance"));
	if (!(balance < GOOD_BALANCE && out->cost_s >= finding_wall_s(fingerprint, NOTABLE_SHARE)))
		return false;
	out->summary = alloc_printf(
		"The work is uneven: rank %.0f spent %s outside MPI, rank %.0f only %s.", most.rank,
		SECONDS_TEXT(most.useful_s), least.rank, SECONDS_TEXT(least.useful_s));
	out->advice = alloc_string(
		"Turn on the program's load balancing, or divide the problem more evenly.");
	return true;
}

const struct finding_rule imbalance_rule = {"imbalance", imbalance_detect};
