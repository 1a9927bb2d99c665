/* What each node of the job did. */
#pragma once

#include "analysis/sections/links.h"
#include "analysis/time/job_budget.h"

/* `traffic` is by node, and may be NULL. Returns the peak memory of the fullest node. */
double describe_nodes(const struct profile *profile, const struct process_class *processes,
		      const struct job_budget *budget, struct uncounted_bytes uncounted,
		      const struct node_traffic *traffic, struct fingerprint *out);
