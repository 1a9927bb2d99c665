/* The site's one pass over the jobs. */
#pragma once

#include "report/site/row_spool.h"
#include "store/jobs/job_query.h"

/*
 * Spools a listing for each user, or an empty one for `caller` if there is no job. Writes the data
 * of the overview to `overview`, under the name "".
 */
bool site_collect(const struct job_query *query, const char *caller, struct row_spool *spool,
		  struct row_spool *overview, size_t *jobs, struct error *error);
