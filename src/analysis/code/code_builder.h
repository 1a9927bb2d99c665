/* Divides the time budget among call paths. */
#pragma once

#include "analysis/code/code_profile.h"

struct code_profile code_profile_build(const struct attribution *attribution,
				       const struct process_class *processes,
				       const struct memory_bound *memory,
				       const struct job_budget *budget,
				       const struct libraries *libraries);
