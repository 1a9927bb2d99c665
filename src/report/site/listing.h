/* One user's jobs, as they pass from the query to that user's part of the site. */
#pragma once

#include "report/site/row_spool.h"
#include "store/jobs/job.h"

/* A browser copes with this many. A user's older jobs count only in the overview. */
#define LISTING_MOST_JOBS 100000
#define LISTING_MOST_FINDINGS 8

struct listed_job {
	const char *key; /* safe as a file name and in a URL */
	const char *id, *state, *name;
	double waste;	   /* in core-hours */
	const char *cells; /* a JSON array, in the order of listing_columns() */
	const char *paths; /* each ends with a NUL, and so does the list. None while it runs. */
	bool is_chosen, has_report;
};

/* The texts point into `bytes`. */
struct job_listing {
	spool_bytes bytes;
	ARRAY(struct listed_job) jobs; /* the latest start first */
	const char *extras;	       /* a JSON object of whatever else the page shows */
};

char *listing_key(const struct job_row *job);
/* The name of the user's part. */
json_t *listing_folder(const char *user);
/* In core-hours, or 0 if there is no estimate. A failure costs the whole job. */
double listing_finding_cost(const struct job_row *job, const struct job_finding *finding);
json_t *listing_columns(void);
/* `position` is the number of the user's jobs before it. */
void listing_write_job(const struct job_row *job, size_t position, FILE *stream);
void listing_write_extras(const json_t *extras, FILE *stream);
/* Fills in the rest from `bytes`, which holds what those two wrote. */
void listing_parse(struct job_listing *listing);
void listing_free(struct job_listing *listing);

#define listing_each_path(path, job)                                                               \
	for (const char *(path) = (job)->paths; *(path); (path) += strlen(path) + 1)
