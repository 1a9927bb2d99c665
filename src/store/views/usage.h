/* What one run held and used, as a site's accounts need it. */
#pragma once

#include "store/run_list.h"

/* Where a run's row has it. */
#define USAGE_KEY "usage"

json_t *site_usage_of(const json_t *fingerprint);
/* The same for all runs of a job, and for no other. */
char *site_job_key(const struct summary *run);
/* Orders the runs by job, and drops those whose work is in another of them. */
void site_drop_repeats(summary_list *runs);
/* How many runs from `first` on are of its job. */
size_t site_job_size(const summary_list *runs, const struct summary *first);
/* In Unix time, or NAN. */
double site_start_s(const struct summary *run);
