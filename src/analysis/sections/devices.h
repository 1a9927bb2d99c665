/* Hardware counters, energy, GPUs and RDMA ports. */
#pragma once

#include "analysis/sections/run.h"

/* `cpu_s` is the application's CPU time, and `gpu_share` the GPU's share of the time budget. */
void describe_devices(const struct profile *profile, struct run_times times, double cpu_s,
		      double gpu_share, struct fingerprint *out);
