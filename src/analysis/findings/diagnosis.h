/* All that a rule may look at. */
#pragma once

#include "analysis/code/code_profile.h"
#include "analysis/files/table.h"
#include "analysis/waits/wait_graph.h"
#include "model/fingerprint.h"

struct diagnosis {
	/* Its figures are rounded, so a finding that uses them agrees with what is printed. */
	const struct fingerprint *fingerprint;
	const struct profile *profile;
	const struct process_class *processes; /* by id */
	const struct attribution *attribution;
	const struct job_budget *budget;
	const address_list *addresses;
	const struct memory_bound *memory;
	const struct code_profile *code;
	const struct file_table *files;
	const struct wait_graph *waits;
	double sample_scales[PROFILE_MAX_BINS]; /* from sample_scales_find */
};
