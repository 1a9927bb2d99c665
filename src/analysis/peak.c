/* The most memory that the job held, and what a limit has to allow for it. */
#include <sys/param.h>

#include "analysis/study.h"
#include "base/text.h"
#include "base/units.h"

#define TOO_SLIGHT "the job was too brief or too small for its memory to be read"
#define NOTABLE_DOUBT 0.05
#define SMALLEST_DOUBT_BYTES (4 * MIB)
/* A process begins with the high-water mark of whorl's, from which it was forked. */
#define INHERITED_MARK_BYTES (32 * MIB)

/* Looks at /proc miss the end of every process. Its parent still learns its size and its faults. */
static double missed_bytes(const struct study *study, double seen_bytes)
{
	const struct profile *profile = study->profile;
	double largest = profile_reading(profile, "rusage", "", "resident_bytes");
	double growth = largest > INHERITED_MARK_BYTES ? largest - seen_bytes : 0;
	double last_faults = profile_reading(profile, "rusage", "", "minor_faults") -
			     profile_number(profile, "accounted_faults");
	/* The high-water mark tells all of a lone process. */
	bool is_lone = profile->processes.count == 1 && growth < NOTABLE_DOUBT * seen_bytes;
	double last_bytes = is_lone ? 0 : last_faults * profile_number(profile, "page_bytes");

	return study->has_probes
		       ? 0
		       : fmax(fmax(growth, last_bytes), profile_number(profile, "unseen_bytes"));
}

static void describe_charge(const struct study *study, double mapped_file_bytes)
{
	const struct profile *profile = study->profile;
	json_t *fingerprint = study->fingerprint;
	/* What is known only from the file calls, the recorder left in doubt. */
	double tmpfs_bytes = isnan(profile_number(profile, "tmpfs_bytes"))
				     ? fmax(json_number_at(fingerprint, "memory.tmpfs_bytes"), 0)
				     : 0;
	double charged = json_number_at(fingerprint, "memory.node_peak_bytes") +
			 profile_number(profile, "beyond_peak_bytes") + tmpfs_bytes;
	double doubt = fmax(profile_number(profile, "doubted_bytes") - tmpfs_bytes, 0) +
		       fmax(missed_bytes(study, charged + mapped_file_bytes), 0);
	bool is_bound = doubt > fmax(NOTABLE_DOUBT * charged, SMALLEST_DOUBT_BYTES);

	legacy_set(fingerprint, "memory.charged_peak_bytes", json_count(charged));
	/* Brief processes that follow one another add up too, so the sum has a ceiling. */
	legacy_set(fingerprint, "memory.coinciding_peak_bytes",
		   json_count(charged + MIN(charged, profile_number(profile, "coinciding_bytes"))));
	if (isnan(charged))
		return;
	legacy_set(fingerprint, "memory.peak_is_lower_bound", json_boolean(is_bound));
	legacy_set(fingerprint, "memory.upper_bound_bytes",
		   json_count(is_bound ? charged + doubt : NAN));
	legacy_explain(fingerprint, "memory.upper_bound_bytes", "the peak is known");
}

void describe_peak(struct study *study)
{
	const struct profile *profile = study->profile;
	json_t *fingerprint = study->fingerprint;
	double mapped_file_bytes = profile_number(profile, "mapped_file_bytes"), peak = NAN;

	for (int bin = 0; bin < profile->bins && !isnan(mapped_file_bytes); bin++)
		peak = fmax(peak, profile->series[SERIES_MEMORY][bin]);
	legacy_set(fingerprint, "memory.peak_bytes", json_count(peak));
	legacy_set(fingerprint, "memory.mapped_file_bytes", json_count(mapped_file_bytes));
	legacy_set(fingerprint, "runtime.peak_bytes",
		   json_count(profile_number(profile, "runtime_peak_bytes")));
	describe_nodes(study);
	describe_charge(study, mapped_file_bytes);
	for (const char *const *key =
		     NAME_LIST("memory.peak_bytes", "memory.node_peak_bytes",
			       "memory.mapped_file_bytes", "memory.charged_peak_bytes",
			       "memory.coinciding_peak_bytes", "memory.upper_bound_bytes",
			       "memory.peak_is_lower_bound", "runtime.peak_bytes");
	     *key; key++)
		legacy_explain(fingerprint, *key,
			       isnan(peak) ? TOO_SLIGHT
					   : "the profile is from a whorl that did not record it");
}
