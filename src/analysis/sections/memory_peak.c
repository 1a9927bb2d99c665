#include "analysis/sections/memory_peak.h"

#include <sys/param.h>

#include "analysis/facts/queries.h"
#include "base/units.h"

#define NEVER_READ "the job was too short or too small for its memory to be measured"
/* The peak is called a lower bound if it may be too low by more than both of these. */
#define NOTABLE_SHORTFALL 0.05
#define SMALLEST_SHORTFALL_BYTES (4 * MIB)
/* A process that whorl forks starts with whorl's own high-water mark, which is below this. */
#define INHERITED_MARK_BYTES (32 * MIB)

/* Polling /proc misses the end of every process. getrusage still has its size and its faults. */
static double missed_bytes(const struct profile *profile, double seen_bytes)
{
	double largest = profile_reading(profile, "rusage", "", "resident_bytes");
	double growth = largest > INHERITED_MARK_BYTES ? largest - seen_bytes : 0;
	double last_faults = profile_reading(profile, "rusage", "", "minor_faults") -
			     profile_number(profile, "accounted_faults");
	/* For a single process, the high-water mark is the whole answer. */
	bool is_single = profile->processes.count == 1 && growth < NOTABLE_SHORTFALL * seen_bytes;
	double last_bytes = is_single ? 0 : last_faults * profile_number(profile, "page_bytes");

	return has_probes(profile)
		       ? 0
		       : fmax(fmax(growth, last_bytes), profile_number(profile, "unseen_bytes"));
}

static void describe_charge(const struct profile *profile, double node_peak_bytes,
			    double tmpfs_bytes, struct fingerprint *out)
{
	/* If the recorder did not count tmpfs pages, it left them among the uncertain bytes. */
	double estimated = isnan(profile_number(profile, "tmpfs_bytes")) ? fmax(tmpfs_bytes, 0) : 0;
	double charged = node_peak_bytes + profile_number(profile, "beyond_peak_bytes") + estimated;
	double shortfall = fmax(profile_number(profile, "doubted_bytes") - estimated, 0) +
			   fmax(missed_bytes(profile, charged + out->memory.mapped_file_bytes), 0);
	bool is_bound = shortfall > fmax(NOTABLE_SHORTFALL * charged, SMALLEST_SHORTFALL_BYTES);

	if (isnan(charged))
		return;
	out->memory.charged_peak_bytes = round(charged);
	/* Short processes that ran one after another add up too, so the sum is capped. */
	out->memory.coinciding_peak_bytes =
		charged + MIN(charged, profile_number(profile, "coinciding_bytes"));
	out->memory.peak_is_lower_bound = flag_of(is_bound);
	out->memory.upper_bound_bytes = is_bound ? round(charged + shortfall) : NAN;
	fingerprint_explain(out, memory.upper_bound_bytes, "the peak is not a lower bound");
}

double describe_memory_peak(const struct profile *profile, double node_peak_bytes,
			    double tmpfs_bytes, struct fingerprint *out)
{
	out->memory.peak_bytes = memory_peak_bytes(profile);
	out->memory.mapped_file_bytes = profile_number(profile, "mapped_file_bytes");
	out->runtime.peak_bytes = profile_number(profile, "runtime_peak_bytes");
	describe_charge(profile, node_peak_bytes, tmpfs_bytes, out);

	const char *reason =
		isnan(out->memory.peak_bytes)
			? NEVER_READ
			: "the version of whorl that made this profile did not record it";

	fingerprint_explain(out, memory.peak_bytes, reason);
	fingerprint_explain(out, memory.node_peak_bytes, reason);
	fingerprint_explain(out, memory.mapped_file_bytes, reason);
	fingerprint_explain(out, memory.charged_peak_bytes, reason);
	fingerprint_explain(out, memory.coinciding_peak_bytes, reason);
	fingerprint_explain(out, memory.upper_bound_bytes, reason);
	fingerprint_explain(out, memory.peak_is_lower_bound, reason);
	fingerprint_explain(out, runtime.peak_bytes, reason);
	fingerprint_explain(out, memory.task_peak_bytes, "only an imported job has it");
	fingerprint_explain(out, memory.peak_is_upper_bound, "only an imported job has it");
	return fmax(out->memory.charged_peak_bytes, out->memory.upper_bound_bytes);
}
