/* One search, as runs in a folder. They are all its state, so it can go on from them. */
#pragma once

#include "deploy/tune/space.h"
#include "plan/goal.h"

struct tuning {
	struct plan wanted; /* has the members that plan_make needs, and no history */
	const struct space *space;
	enum measure measure;
	const char *folder;
	size_t most_runs;
	double most_s; /* that all trials may take together; NAN for any */
	bool is_quiet;
	const struct words *settings; /* of --set */
	struct search search;
	double spent_s;
};

/* Goes on until the budget is spent. The error's number is EINTR after an interrupt. */
bool trials_run(struct tuning *tuning, struct error *error);
/* Whether every partition has a price. Otherwise cost is in core-hours. */
bool trials_have_prices(const struct site *site);
