/* Whether a running job has reached a steady state, so that its use so far predicts the rest. */
#pragma once

#include "deploy/runs/run_folder.h"

struct usage_sample {
	double wall_s, cpu_s, peak_bytes;
};

typedef ARRAY(struct usage_sample) usage_sample_list;

/* Whether, in the last `window_s`, peak memory was flat and both halves used as many cores. */
bool steady_state_is_reached(const usage_sample_list *samples, double window_s);
/* Returns the fingerprint of what the run has recorded so far, or NULL, and adds a sample. */
struct fingerprint *steady_state_sample(const struct run_folder *run, usage_sample_list *samples);
