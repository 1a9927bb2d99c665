/* What a search found, as `whorl tune` prints it. */
#pragma once

#include "deploy/tune/space.h"

/* Problem sizes that have the same winner. */
struct tuned_range {
	const char *up_to;
	struct option_summary best;
	char *job_file; /* NULL if no option met the response time */
	char *pinned;
};

struct tuned_trial {
	struct search_trial trial;
	const char *size; /* NULL without `loads` */
};

struct tune_result {
	struct tuning_space space;
	const char *objective, *unit;
	char *folder;
	ARRAY(struct tuned_trial) trials;

	/* Without `loads`. */
	struct option_summary baseline, best;
	char *job_file; /* NULL if nothing beat the default */
	char *pinned; /* what that file sets although nobody chose it, as in "threads 2"; or NULL */

	/* With `loads`. */
	double response_time_s;
	ARRAY(struct tuned_range) ranges;
};

/* Whether there is a best option, and with `loads` one for every range. */
bool tune_result_has_best(const struct tune_result *result);
json_t *tune_result_to_json(const struct tune_result *result);
void tune_result_print(const struct tune_result *result, FILE *stream);
void tune_result_free(struct tune_result *result);
