/* The full reports in a user's part. Each costs an analysis, so only some jobs get one. */
#pragma once

#include "report/site/listing.h"
#include "report/site/site_files.h"

#define REPORTS_FOLDER "reports"

struct job_reports {
	struct site_folder folder;
	const struct libraries *libraries;
	double deadline_s;	/* no analysis starts after this, by clock_now_s() */
	struct text_index kept; /* the files that are current */
};

/*
 * Sets `is_chosen`. Up to half of the places go to the jobs that wasted most, with at most five for
 * one job name. The newest jobs fill the rest.
 */
void job_reports_choose(struct job_listing *listing, size_t places);
/* Makes the chosen jobs' reports that are missing or stale, and sets `has_report`. */
bool job_reports_update(struct job_reports *reports, struct job_listing *listing,
			struct error *error);
