/*
 * Nothing in a recording tells a leak from a result that is being built. So growth is reported only
 * where it matters: the limit is near, or the growth is large, or the job is long or was cut off.
 */
#include "analysis/findings/finding.h"
#include "analysis/findings/growth.h"
#include "base/text.h"
#include "base/units.h"

#define LONG_RUN_S 20
/* More than a runtime takes while its heap and caches warm up. */
#define LARGE_GROWTH_BYTES (200 * MIB)
/* How soon the limit must be met, in lengths of the run. */
#define NEAR_RUNS 3
#define FAR_RUNS 200

/* These fill their heap before they collect much of it. */
static bool grows_into_heap(const struct profile *profile)
{
	const struct profile_process *largest = NULL;

	array_each (process, &profile->processes)
		if (!largest || process->resident_bytes > largest->resident_bytes)
			largest = process;
	return largest && text_is_in(largest->program, NAME_LIST("java", "dotnet"));
}

static bool describe_growth(const struct diagnosis *job, bool is_distant,
			    struct fingerprint_finding *out)
{
	double run_s = bin_start_s(job->profile, job->profile->bins);
	struct growth growth = growth_find(job, run_s);
	struct memory_ceiling ceiling = memory_ceiling_of(job->profile);
	double left_s = fmax(ceiling.bytes - growth.bytes, 0) / growth.bytes_per_s;
	bool is_large = growth.bytes_per_s * growth.end_s >= LARGE_GROWTH_BYTES;
	double runs =
		is_large || run_s >= LONG_RUN_S || job_was_cut_off(job) ? FAR_RUNS : NEAR_RUNS;

	if (!(left_s <= runs * run_s) || isnan(ceiling.bytes) || growth.is_filling ||
	    grows_into_heap(job->profile) ||
	    is_distant != (left_s > NEAR_RUNS * run_s && !job_was_cut_off(job)))
		return false;

	AUTO_FREE char *place =
		growth.path ? finding_place(out, &job->code->tree, growth.path) : NULL;

	out->summary = alloc_printf(
		"Memory grew steadily by %s a second until the end, to %s.%s%s%s At that rate it "
		"reaches %s of %s after %s in all.",
		BYTES_TEXT(growth.bytes_per_s), BYTES_TEXT(growth.bytes),
		place ? " The new pages were first used in " : "", place ?: "", place ? "." : "",
		ceiling.name, BYTES_TEXT(ceiling.bytes), SECONDS_TEXT(growth.end_s + left_s));
	out->advice = alloc_string("Unless that is the job's result, it is a leak: free what each "
				   "step keeps, or write it out. If it is all needed, a longer run "
				   "needs more memory in proportion.");
	return true;
}

static bool memory_growth_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	return describe_growth(job, false, out);
}

static bool distant_growth_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	return describe_growth(job, true, out);
}

const struct finding_rule memory_growth_rule = {.id = "memory-growth",
						.detect = memory_growth_detect};
/* It did this run no harm, so any lost time comes first. */
const struct finding_rule distant_memory_growth_rule = {
	.id = "memory-growth", .detect = distant_growth_detect, .is_hint = true};
