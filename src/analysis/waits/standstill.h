/* Finds whether a job that is still running, or that was killed, had stopped for good. */
#pragma once

#include "analysis/code/code_profile.h"
#include "analysis/waits/stuck_threads.h"

struct standstill standstill_find(const struct code_profile *code,
				  const struct attribution *attribution,
				  const struct process_class *processes,
				  const struct fingerprint *fingerprint);
void standstill_free(struct standstill *standstill);
