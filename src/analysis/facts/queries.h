/* Small questions about a profile, which many stages ask. Times are in seconds. */
#pragma once

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "model/profile.h"

/* With fewer CPU samples, what they show is mostly noise. */
#define FEWEST_SAMPLES 10

/* False if the profile was made by polling /proc. */
static inline bool has_probes(const struct profile *profile)
{
	return !profile_absence(profile, "probes");
}

static inline const struct profile_process *process_of(const struct profile *profile,
						       int64_t thread)
{
	return &profile->processes.items[profile->threads.items[thread - 1].process - 1];
}

/* The end of the recording, for a process that was still running then. */
static inline int64_t process_end_ns(const struct profile *profile,
				     const struct profile_process *process)
{
	return process->end_ns == STILL_RUNNING ? profile->wall_ns : process->end_ns;
}

static inline bool is_main_thread(const struct profile *profile,
				  const struct profile_thread *thread)
{
	return thread->tid == process_of(profile, thread->id)->pid;
}

/* The last bin ends with the recording. */
static inline double bin_start_s(const struct profile *profile, int bin)
{
	return (bin < profile->bins ? bin * profile->bin_ns : profile->wall_ns) / 1e9;
}

static inline double bin_width_s(const struct profile *profile, int bin)
{
	return bin_start_s(profile, bin + 1) - bin_start_s(profile, bin);
}

/* A key for a map of names. */
static inline uint64_t key_of_name(const char *name)
{
	return hash_name(0, name, strlen(name));
}

/* The sum over the application's threads. Without probes, getrusage's figure if that is larger. */
double counter_total(const struct profile *profile, enum counter counter);

struct cpu_time {
	double user_s, system_s;
};

/*
 * The CPU time of the application, or of the container runtime. The sum is the scheduler's exact
 * figure. It is split by clock ticks, as getrusage does.
 */
struct cpu_time cpu_time_of(const struct profile *profile, bool of_runtime);

struct cpu_cache {
	double bytes, instances;
};

/* All zeroes if it is unknown. */
struct cpu_cache last_level_cache(const struct profile *profile);
/* Of all the application's processes together. NAN if their memory was never read. */
double memory_peak_bytes(const struct profile *profile);
