#include "analysis/findings/finding.h"
#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

#define GOOD_USE 0.75
#define ROUNDING 0.15

/* The cores that were enough for nine tenths of the run. */
static double cores_needed(const struct fingerprint *fingerprint)
{
	size_t count = fingerprint->timeline.count;
	AUTO_FREE double *busy = alloc_zeroed(count, sizeof(*busy));

	for (size_t bin = 0; bin < count; bin++)
		busy[bin] = fmax(fingerprint->timeline.items[bin].cores_busy, 0);
	qsort(busy, count, sizeof(*busy), compare_doubles);
	return fmax(ceil(fmax(busy[count * 9 / 10], fingerprint->cpu.cores_wanted) - ROUNDING), 1);
}

/* Otherwise the cores are merely those of a workstation, and there is no request to lower. */
static bool has_own_cores(const struct fingerprint *fingerprint)
{
	const struct fingerprint_allocation *allowed = &fingerprint->allocation;
	double machine_cpus = fingerprint->machine.cpus * fmax(fingerprint->nodes.count, 1);

	return fingerprint->job.source || fingerprint->request.cpus > 0 ||
	       allowed->cpus < machine_cpus || allowed->quota_cores <= allowed->cpus;
}

/* Giving cores back saves allocation, not run time, so this has no cost. */
static bool idle_cores_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct fingerprint *fingerprint = job->fingerprint;
	double cores =
		floor(fmin(fingerprint->allocation.cores, fingerprint->allocation.quota_cores));
	double needed = cores_needed(fingerprint);

	/* A site that does not confine jobs lets them run on cores that they never requested. */
	if (fingerprint->request.cpus > 0 && fingerprint->request.cpus < cores)
		cores = fingerprint->request.cpus;
	/* The part of the run that was not seen may need them all. */
	if (!(needed <= cores * GOOD_USE) || !has_own_cores(fingerprint) ||
	    fingerprint_has_gap(fingerprint, NAME_LIST("cut-short", "unfinished", "end-unseen")))
		return false;

	double busy = fingerprint->cpu.cores_busy;

	out->summary = alloc_printf("The job kept %.1f of its %.0f cores busy.", busy, cores);
	out->advice = alloc_printf(
		"Request %.0f core%s%s.", needed, PLURAL(needed),
		busy >= needed * GOOD_USE
			? ", or start more ranks or threads if the program can use them"
			: "");
	return true;
}

const struct finding_rule idle_cores_rule = {
	.id = "idle-cores", .detect = idle_cores_detect, .is_hint = true};
