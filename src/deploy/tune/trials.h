/* Runs the trials of one search. Their run folders are its only state, so it can be resumed. */
#pragma once

#include "deploy/tune/space.h"
#include "plan/goal.h"

struct tuning {
	struct plan_request wanted; /* with an empty history */
	struct tuning_space *space;
	enum measure measure;
	const char *folder;
	size_t most_runs;
	double most_s; /* for all trials together; NAN for no limit */
	bool is_quiet;
	struct option_search search;
	double spent_s;
};

/* Continues until either limit is reached. After an interrupt, the error number is EINTR. */
bool trials_run(struct tuning *tuning, struct error *error);
/* Whether every partition has a price. Otherwise cost is measured in core-hours. */
bool trials_have_prices(const struct site *site);
