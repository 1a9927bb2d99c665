/* The search space: every combination of the values under `tune` that meets the constraints. */
#pragma once

#include "deploy/planner/plan.h"
#include "plan/search.h"

struct tuning_dimension {
	char *key; /* of the job file, such as resources.ranks */
	text_list values;
};

/* An option is the number of a combination. Its configuration is a value for each key. */
struct tuning_space {
	ARRAY(struct tuning_dimension) dimensions;
	struct option_grid grid;
	/* Settings from a finding. If there are any, the grid's second half is its first with them.
	 */
	variable_list advice;
};

bool space_build(struct tuning_space *space, const struct job_file *job, const struct site *site,
		 struct error *error);
/* Doubles the grid with the first change that the run's findings offer, if it sets anything new. */
bool space_add_advice(struct tuning_space *space, const struct job_file *job,
		      const struct fingerprint *run);
void space_free(struct tuning_space *space);

/* Empty for the grid's count, which stands for the job as it is written. */
variable_list space_configuration(const struct tuning_space *space, size_t option);
/* As in "ranks 4, binding cores". */
char *space_describe(const struct tuning_space *space, size_t option);
/* A copy of the job with that option's configuration, and without `tune`. */
struct job_file *space_apply(const struct tuning_space *space, size_t option,
			     const struct job_file *job);

/* The option with exactly that configuration, or NO_OPTION. */
size_t space_find(const struct tuning_space *space, const variable_list *configuration);
/* The option that is closest to a plan. `is_same` tells whether they are equal. */
size_t space_nearest(const struct tuning_space *space, const struct plan *plan, bool *is_same);
/* Whether the job as it is written violates a constraint. */
bool space_excludes_job(const struct job_file *job, const struct site *site);
