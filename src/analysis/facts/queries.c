#include "analysis/facts/queries.h"

#include "base/clock.h"
#include "model/names.h"

#define LONGEST_TICK_S 0.01

static double sum(const struct profile *profile, enum counter counter, bool of_runtime)
{
	double total = 0;

	array_each (thread, &profile->threads)
		if (!process_of(profile, thread->id)->runtime == !of_runtime)
			total += thread->counters[counter];
	return total;
}

double counter_total(const struct profile *profile, enum counter counter)
{
	double usage = profile_reading(profile, "rusage", "", names_get(NAMES_COUNTER, counter));
	double seen = sum(profile, counter, false);

	/* Polling /proc misses short processes, and the end of every process. */
	return has_probes(profile) ? seen : fmax(seen, usage - sum(profile, counter, true));
}

struct cpu_time cpu_time_of(const struct profile *profile, bool of_runtime)
{
	double user_ticks = 0, system_ticks = 0, unticked_s = 0;
	struct cpu_time total = {0};

	array_each (thread, &profile->threads) {
		double user = thread->counters[COUNTER_USER_TICK_NS];
		double system = thread->counters[COUNTER_SYSTEM_TICK_NS];
		double cpu_s = seconds(thread->counters[COUNTER_CPU_NS]);

		if (!process_of(profile, thread->id)->runtime == of_runtime)
			continue;
		if (user + system == 0) {
			unticked_s += cpu_s;
			continue;
		}
		total.user_s += cpu_s * user / (user + system);
		total.system_s += cpu_s * system / (user + system);
		/* Brief threads that got a tick by chance stand in for those that got none. */
		if (cpu_s < LONGEST_TICK_S) {
			user_ticks += user;
			system_ticks += system;
		}
	}

	double system_share = system_ticks ? system_ticks / (user_ticks + system_ticks) : 0;

	total.user_s += unticked_s * (1 - system_share);
	total.system_s += unticked_s * system_share;
	return total;
}

struct cpu_cache last_level_cache(const struct profile *profile)
{
	struct cpu_cache cache = {0};

	/* Readings are sorted by device, which for a cache is its level. */
	array_each (reading, &profile->readings)
		if (!strcmp(reading->source, "cache") && !strcmp(reading->metric, "bytes") &&
		    reading->value > 0)
			cache = (struct cpu_cache){
				reading->value, fmax(profile_reading(profile, "cache",
								     reading->device, "instances"),
						     1)};
	return cache;
}

double memory_peak_bytes(const struct profile *profile)
{
	double peak = NAN;

	if (isnan(profile_number(profile, "mapped_file_bytes")))
		return NAN;
	for (int bin = 0; bin < profile->bins; bin++)
		peak = fmax(peak, profile->series[SERIES_MEMORY][bin]);
	return peak;
}
