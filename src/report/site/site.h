/*
 * `whorl jobs --format html`: a static site.
 *
 *   OUT/index.html                  the overview of all users, for the caller alone
 *   OUT/users/NAME/                 a user's part, for that user alone
 *   OUT/users/NAME/index.html       the user's jobs, and a summary page for each
 *   OUT/users/NAME/reports/         the full reports of some of them, and the scripts they share
 *
 * If all jobs are the caller's, OUT is the caller's part.
 */
#pragma once

#include "report/site/site_files.h"
#include "store/jobs/job_query.h"

struct site_request {
	struct job_query query;
	const char *folder;
	double reports_per_user; /* NAN to choose by the number of users */
};

/* Fails if any part could not be written, but writes the others first. */
bool site_write(const struct site_request *request, struct site_tally *tally, struct error *error);
