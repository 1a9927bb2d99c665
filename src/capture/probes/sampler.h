/*
 * A perf event on each CPU that the job may use, which runs a program. Events on the job's own
 * threads would be stopped and started at each context switch, and a timer there would never fire
 * in a short process.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"

enum sampled_event {
	SAMPLED_CLOCK,
	SAMPLED_MINOR_FAULTS,
	SAMPLED_MAJOR_FAULTS,
	SAMPLED_EVENTS,
};

struct sampler {
	enum sampled_event event;
	int program;
	ARRAY(int) sources; /* by CPU; -1 for none */
	unsigned source_count;
	bool covers_all;
	int64_t period;	 /* nanoseconds, or 1 for every fault */
	int64_t lost_ns; /* what each sample stands for beyond its period */
	int64_t wanted_ns, changed_ns, changes;
};

/* The CPUs that whorl itself may use, which a command inherits. */
unsigned sampler_own_cpus(void);
/* Starts the sampler of that event on whorl's own CPUs. */
bool sampler_start(struct sampler samplers[SAMPLED_EVENTS], enum sampled_event event, int program,
		   struct error *error);
/* Closes the events on all CPUs, until a thread is seen again. */
void sampler_pause(struct sampler *sampler);
/* Opens events on the CPUs that the process may use. Sets errno. */
bool sampler_cover(struct sampler *sampler, pid_t pid);
/* The period that the sampler would use if `wanted_ns` were requested. */
int64_t sampler_period_for(const struct sampler *sampler, int64_t wanted_ns);
/*
 * Opens an event on the CPU where a thread was seen, or on all CPUs if it may use more than are
 * covered.
 */
void sampler_follow(struct sampler *sampler, unsigned cpu, unsigned allowed_cpus);
/* The request is only a guide. The period does not change at each call. */
void sampler_set_period(struct sampler *sampler, int64_t wanted_ns);
/*
 * The time that a sample costs a thread before its program runs, measured on the caller. NAN on
 * failure.
 */
double sampler_interrupt_ns(const struct sampler *sampler);
void sampler_stop(struct sampler *sampler);
