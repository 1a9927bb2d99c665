#pragma once

#include "plan/demand.h"

/* One item of `whorl size --format json`, from at least one run of one job. */
json_t *advice_for(const char *name, const char *user, const struct demand *runs, size_t count);
/* The same, for a request: a figure that may be below an unknown earlier one is doubled or null. */
json_t *advice_to_request(const char *name, const char *user, const struct demand *runs,
			  size_t count);
