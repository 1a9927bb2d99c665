/* What was run, on which machine and in which containers, and how it was recorded. */
#pragma once

#include "analysis/facts/process_class.h"
#include "model/fingerprint.h"

struct run_times {
	double wall_s;
	double active_s;      /* from the application's first instruction to its last */
	double startup_s;     /* of the slowest container; 0 if unknown */
	double runtime_cpu_s; /* of the container runtimes; NAN if unknown */
};

/* `programs` has each process's name, by id. */
struct run_times describe_run(const struct profile *profile, const struct process_class *processes,
			      const char *const *programs, struct fingerprint *out);
