/* Sums of the threads' counters. */
#include "analysis/study.h"
#include "base/clock.h"
#include "model/names.h"

/* The longest clock tick. */
#define BRIEF_S 0.01

static double sum(const struct profile *profile, enum counter counter, bool of_runtime)
{
	double total = 0;

	array_each (thread, &profile->threads)
		if (!process_of(profile, thread->id)->runtime == !of_runtime)
			total += thread->counters[counter];
	return total;
}

double counter_total(const struct study *study, enum counter counter)
{
	const struct profile *profile = study->profile;
	double usage = profile_reading(profile, "rusage", "", names_get(NAMES_COUNTER, counter));
	double seen = sum(profile, counter, false);

	/* Looks at /proc miss short processes and every process's end. */
	return study->has_probes ? seen : fmax(seen, usage - sum(profile, counter, true));
}

struct cpu_time cpu_time_of(const struct study *study, bool of_runtime)
{
	const struct profile *profile = study->profile;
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
		/* Threads that met one tick by chance tell how those that met none spent theirs. */
		if (cpu_s < BRIEF_S) {
			user_ticks += user;
			system_ticks += system;
		}
	}

	double system_share = system_ticks ? system_ticks / (user_ticks + system_ticks) : 0;

	total.user_s += unticked_s * (1 - system_share);
	total.system_s += unticked_s * system_share;
	return total;
}

void set_counter(const struct study *study, const char *key, enum counter counter)
{
	legacy_set(study->fingerprint, key, json_count(counter_total(study, counter)));
}
