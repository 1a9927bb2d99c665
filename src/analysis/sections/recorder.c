#include "analysis/sections/recorder.h"

#include <string.h>

#include "base/clock.h"

void describe_recorder(const struct profile *profile, struct fingerprint *out)
{
	double cpu_ns = NAN;

	array_each (reading, &profile->readings)
		if (!strcmp(reading->source, "recorder") && !strcmp(reading->metric, "cpu_ns"))
			cpu_ns = either(cpu_ns, 0) + reading->value;
	out->recorder.peak_bytes = profile_number(profile, "recorder_peak_bytes");
	out->recorder.budget_bytes = profile_number(profile, "recorder_budget_bytes");
	out->recorder.optional_cpu_s = seconds(cpu_ns);
	out->recorder.skipped = (struct fingerprint_skipped){
		.samples = profile_reading(profile, "recorder", "samples", "skipped"),
		.waits = profile_reading(profile, "recorder", "waits", "skipped"),
		.mappings = profile_reading(profile, "recorder", "mappings", "skipped"),
		.binaries = profile_reading(profile, "recorder", "binaries", "skipped"),
		.smaps = profile_reading(profile, "recorder", "smaps", "skipped"),
		.numa_maps = profile_reading(profile, "recorder", "numa_maps", "skipped"),
	};
	fingerprint_explain(out, recorder, "the recorder did not store its own resource use");
}
