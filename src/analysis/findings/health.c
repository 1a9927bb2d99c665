#include "analysis/findings/health.h"

#include "analysis/findings/findings.h"

#define MOST_UNEXPLAINED 0.5

/* The share of the time that a job does not need to spend, whether or not a rule knows why. */
static double unproductive_share(const struct fingerprint *fingerprint)
{
	static const enum part parts[] = {PART_SYNCHRONIZATION, PART_SYSTEM, PART_CPU_WAIT,
					  PART_IDLE, PART_UNKNOWN};
	double share = 0;

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		share += fmax(fingerprint->budget[parts[i]], 0);
	return share;
}

static const char *doubt_about(const struct profile *profile, const struct fingerprint *fingerprint)
{
	if (!fingerprint->complete.is_true)
		return "the recording does not cover the whole job";
	if (fingerprint->exit_code > 0)
		return "the job failed";
	if (!(fingerprint_application_s(fingerprint) >= SHORTEST_CHECKED_RUN_S))
		return "a run of under a second is too short for most checks";
	if (profile_absence(profile, "probes"))
		return "most checks need eBPF";
	if (profile_absence(profile, "samples") || profile_absence(profile, "call_tree"))
		return "the recording has no call stacks, which most checks need";
	if (profile_absence(profile, "calls"))
		return "the recording has no file calls to check";
	if (fingerprint->bound >= PART_UNKNOWN)
		return "most of the time cannot be attributed";
	if (unproductive_share(fingerprint) > MOST_UNEXPLAINED)
		return "most of the time went to waiting or to the kernel, for no cause that whorl "
		       "knows";
	return NULL;
}

void describe_health(const struct profile *profile, struct fingerprint *out)
{
	const char *doubt = out->findings.count ? NULL : doubt_about(profile, out);

	if (doubt)
		fingerprint_explain(out, healthy, doubt);
	else
		out->healthy = flag_of(!out->findings.count);
}
