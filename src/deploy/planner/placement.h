/* Chooses the partition: by prediction if the job has run before, or else the first that fits. */
#pragma once

#include "deploy/planner/plan.h"

struct plan_placement {
	size_t index; /* of the chosen draft */
	struct run_prediction prediction;
	char *partition_reason, *prediction_reason; /* each may be NULL */
	text_list warnings;
};

/* There is one draft for each partition, and at least one. The caller takes over the result. */
bool choose_partition(const struct plan drafts[], size_t count, struct plan_placement *placement,
		      struct error *error);
