/* The fingerprint's `cpu` section, and the CPU quota. */
#pragma once

#include "analysis/facts/process_class.h"
#include "analysis/time/attribution.h"

/* `active_s` is the time over which busy cores are averaged. Returns the CPU time. */
double describe_cpu(const struct attribution *attribution, const struct process_class *processes,
		    double active_s, struct fingerprint *out);
