#include "analysis/findings/finding.h"
#include "analysis/findings/growth.h"
#include "base/text.h"
#include "base/units.h"

#define UNNOTICED " The command still exited with 0, so check its results."

static char *describe_growth(const struct diagnosis *job, const struct growth *growth,
			     struct fingerprint_finding *out)
{
	if (isnan(growth->bytes_per_s))
		return NULL;

	AUTO_FREE char *place =
		growth->path ? finding_place(out, &job->code->tree, growth->path) : NULL;

	return alloc_printf(" Memory had grown steadily by %s a second%s%s.",
			    BYTES_TEXT(growth->bytes_per_s),
			    place ? ", and the new pages were first used in " : "", place ?: "");
}

static char *advice_for(const struct growth *growth, double limit_bytes)
{
	if (growth->bytes_per_s > 0 && !growth->is_filling)
		return alloc_printf(
			"Look for a leak: free what each step keeps, or write it out. More memory "
			"only postpones the end, by %s for each GiB.",
			SECONDS_TEXT(GIB / growth->bytes_per_s));
	if (isnan(limit_bytes))
		return alloc_string("Use a node with more memory, or run less on it at once.");
	/* The job never reached its real peak, so the advice can only double the limit. */
	return alloc_printf("Request %s or more. If the job's memory use keeps growing, "
			    "look for a leak first.",
			    BYTES_TEXT(2 * limit_bytes));
}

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

	struct growth growth = growth_find(job, fmin(end_s, fingerprint->wall_s));
	AUTO_FREE char *history = describe_growth(job, &growth, out);

	out->summary = alloc_printf("The OOM killer ended %s process%s%s, when %s.%s%s", COUNT_TEXT(kills),
				    kills > 1 ? "es" : "", kills > 1 ? "" : when ?: "", cause, history ?: "",
				    fingerprint->exit_code == 0 ? UNNOTICED : "");
	out->advice = advice_for(&growth, limit_bytes);
	return true;
}

const struct finding_rule out_of_memory_rule = {
	.id = "out-of-memory",
	.detect = out_of_memory_detect,
	.explains = NAME_LIST("memory-growth", "page-faults"),
	.is_failure = true,
};
