/* Where the threads that had not ended were last seen, with equal stacks merged. */
#pragma once

#include "analysis/code/call_sites.h"
#include "analysis/code/code_profile.h"

/* Fills in `positions` and `position_count`. */
void positions_describe(const struct code_profile *code, const struct call_sites *sites,
			const struct process_class *processes, const struct job_budget *budget,
			struct fingerprint_stacks *out);
