#include "analysis/findings/finding.h"
#include "base/text.h"
#include "base/units.h"

#define UNNOTICED " The command still exited with 0, so check its results."

/* The job never reached its real peak, so the advice can only double the limit. */
static bool out_of_memory_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct fingerprint *fingerprint = job->fingerprint;
	double kills = fingerprint->memory.oom_kills;
	double limit_bytes = fingerprint->memory.oom_limit_bytes;
	double end_s = fingerprint->killed.count ? fingerprint->killed.items[0].end_s : NAN;

	if (!(kills > 0))
		return false;

	AUTO_FREE char *when = end_s >= 0 ? alloc_printf(" after %s", SECONDS_TEXT(end_s)) : NULL;
	AUTO_FREE char *cause = isnan(limit_bytes)
					? alloc_string("the node ran out of memory")
					: alloc_printf("the job reached its memory limit of %s",
						       BYTES_TEXT(limit_bytes));

	out->summary = alloc_printf("The OOM killer ended %s process%s%s, when %s.%s", COUNT_TEXT(kills),
				    kills > 1 ? "es" : "", kills > 1 ? "" : when ?: "", cause,
				    fingerprint->exit_code == 0 ? UNNOTICED : "");
	out->advice =
		isnan(limit_bytes)
			? alloc_string("Use a node with more memory, or run less on it at once.")
			: alloc_printf("Request %s or more. If the job's memory use keeps growing, "
				       "look for a leak first.",
				       BYTES_TEXT(2 * limit_bytes));
	return true;
}

const struct finding_rule out_of_memory_rule = {
	.id = "out-of-memory", .detect = out_of_memory_detect, .is_failure = true};
