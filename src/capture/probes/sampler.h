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
	int64_t period; /* nanoseconds, or 1 for every fault */
	int64_t wanted_ns, changed_ns, changes;
};

/* The CPUs that whorl itself may use, which a command inherits. */
unsigned sampler_own_cpus(void);
/* Starts the sampler of that event, on those. */
bool sampler_start(struct sampler samplers[SAMPLED_EVENTS], enum sampled_event event, int program,
		   struct error *error);
/* Leaves every CPU, until it is told of a thread again. */
void sampler_pause(struct sampler *sampler);
/* Spreads to the CPUs that the process may use. Sets errno. */
bool sampler_cover(struct sampler *sampler, pid_t pid);
/* The period that it would have for that wish. */
int64_t sampler_period_for(const struct sampler *sampler, int64_t wanted_ns);
/* Spreads to where a thread was seen, or everywhere if it may use more CPUs than are covered. */
void sampler_follow(struct sampler *sampler, unsigned cpu, unsigned allowed_cpus);
/* Takes the wish as a guide: the period changes seldom, since each change restarts the timers. */
void sampler_set_period(struct sampler *sampler, int64_t wanted_ns);
/* What a sample takes from a thread before its program runs, timed on the caller. Or NAN. */
double sampler_interrupt_ns(const struct sampler *sampler);
void sampler_stop(struct sampler *sampler);
