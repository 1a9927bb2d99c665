/* The fingerprint's `functions` and `stacks`. */
#pragma once

#include "analysis/code/call_sites.h"
#include "analysis/code/code_profile.h"

void describe_functions(const struct code_profile *code, const struct call_sites *sites,
			const struct process_class *processes, const struct job_budget *budget,
			struct fingerprint *out);
