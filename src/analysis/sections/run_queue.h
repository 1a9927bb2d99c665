/* Divides the run-queue wait by its cause: the job's own threads, whorl, or other programs. */
#pragma once

#include "analysis/time/attribution.h"

void describe_run_queue(const struct attribution *attribution, double waiting_s,
			struct fingerprint *out);
