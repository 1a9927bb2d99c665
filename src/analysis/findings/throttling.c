#include "analysis/findings/throttling.h"

#include "analysis/findings/finding.h"
#include "base/units.h"

#define FEWEST_THROTTLED_PERIODS 0.1

bool job_is_throttled(const struct fingerprint *fingerprint)
{
	return fingerprint->cpu.throttled_period_share >= FEWEST_THROTTLED_PERIODS &&
	       fingerprint->budget[PART_CPU_WAIT] >= NOTABLE_SHARE;
}

/* Once its quota is spent, the whole job stands still until the next period. */
static bool throttling_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct fingerprint *fingerprint = job->fingerprint;
	if (!job_is_throttled(fingerprint))
		return false;

	double wanted = fingerprint->cpu.cores_wanted;
	double usable = fmin(wanted, fingerprint->allocation.cpus);
	double lost = 1 - fingerprint->cpu.cores_busy / usable;

	out->cost_s = fmax(fmin(lost, fingerprint->budget[PART_CPU_WAIT]), 0) *
		      fingerprint_application_s(fingerprint);
	out->summary =
		alloc_printf("A CPU quota of %.3g cores throttled the job in %s of its periods.",
			     fingerprint->allocation.quota_cores,
			     SHARE_TEXT(fingerprint->cpu.throttled_period_share));
	out->advice = alloc_printf(
		"Raise the quota (such as --cpus) to %.0f, or run no more threads than it allows.",
		fmax(ceil(usable - 0.1), 1));
	return true;
}

/* A thread that stands still holds up all that wait for it. */
static const char *const symptoms[] = {"thread-waits", "imbalance",  "mpi-overhead",
				       "serial-phase", "idle-cores", NULL};

const struct finding_rule throttling_rule = {
	.id = "throttling", .detect = throttling_detect, .explains = symptoms};
