/*
 * A collector reads one source outside the threads. A new one is a file here and a row in
 * collector.c.
 */
#pragma once

#include "capture/job/job.h"
#include "host/machine.h"

struct collector_context {
	struct job *job;
	const struct machine *machine;
	bool is_late; /* the job runs already */
};

struct collector {
	const char *name; /* the source of its readings, or of its absence */
	const char *gives;
	/* Slow to open, or needs the machine's topology, so it opens after the job has started. */
	bool is_slow;
	/* Returns NULL, with the reason, if this machine lacks the source. */
	void *(*open)(const struct collector_context *context, struct error *error);
	/* The process's next program, or its child's, is the job's. May be NULL. */
	bool (*expect)(void *state, pid_t pid, struct error *error);
	/* Often; may be NULL. */
	void (*tick)(void *state, const struct collector_context *context, int64_t time_ns);
	/* About once a second, and at the end. */
	void (*save)(void *state, const struct collector_context *context);
	void (*close)(void *state);
};

extern const struct collector counters_collector, energy_collector, gpu_collector,
	neighbours_collector, numa_collector, memory_cgroup_collector, quota_collector,
	rdma_collector;

#define COLLECTOR_COUNT 8
extern const struct collector *const collector_table[COLLECTOR_COUNT];

struct collectors {
	struct collector_context context;
	void *states[COLLECTOR_COUNT];
};

void collectors_open(struct collectors *collectors, bool slow_ones);
void collectors_expect(struct collectors *collectors, pid_t pid);
void collectors_tick(struct collectors *collectors, int64_t time_ns);
void collectors_save(struct collectors *collectors);
void collectors_close(struct collectors *collectors);
