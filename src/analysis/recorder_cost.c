#include "analysis/recorder_cost.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

void describe_recorder(const struct profile *profile, json_t *fingerprint)
{
	double cpu_ns = NAN;

	legacy_set(fingerprint, "recorder.peak_bytes",
		   json_count(profile_number(profile, "recorder_peak_bytes")));
	legacy_set(fingerprint, "recorder.budget_bytes",
		   json_count(profile_number(profile, "recorder_budget_bytes")));
	array_each (reading, &profile->readings)
		if (!strcmp(reading->source, "recorder") && !strcmp(reading->metric, "cpu_ns"))
			cpu_ns = either(cpu_ns, 0) + reading->value;
	legacy_set(fingerprint, "recorder.optional_cpu_s", json_figure(seconds(cpu_ns)));
	for (const char *const *work =
		     NAME_LIST("samples", "waits", "mappings", "binaries", "smaps", "numa_maps");
	     *work; work++) {
		AUTO_FREE char *key = alloc_printf("recorder.skipped.%s", *work);

		legacy_set(fingerprint, key,
			   json_count(profile_reading(profile, "recorder", *work, "skipped")));
	}
	legacy_explain(fingerprint, "recorder", "the recorder did not store what it used");
}
