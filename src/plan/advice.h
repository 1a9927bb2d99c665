/* What one job should request, from at least one of its runs. */
#pragma once

#include "plan/demand.h"

struct size_advice advice_for(const struct demand *runs, size_t count);
/*
 * The same, for pasting into a job script. A lower bound that may be below the job's earlier,
 * unknown request is doubled or left null. `name` and `user` may be NULL.
 */
struct size_advice advice_to_request(const char *name, const char *user, const struct demand *runs,
				     size_t count);
