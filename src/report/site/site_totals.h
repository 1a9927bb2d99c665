/*
 * The figures of the overview. Jobs come with the latest start first, so the totals of the last 7,
 * 30 and 90 days are snapshots on the way to those of all jobs.
 */
#pragma once

#include "report/site/finding_totals.h"
#include "store/views/load.h"
#include "store/views/waste.h"

enum site_grouping {
	SITE_BY_USER,
	SITE_BY_ACCOUNT,
	SITE_BY_PROGRAM,
	SITE_GROUPING_COUNT,
};

/* A zeroed one is empty. */
struct site_totals {
	double from_s, to_s; /* the midnights before the earliest start and after the latest */
	size_t jobs;
	json_t *periods;
	struct waste_totals all, by_state, by_hour, by[SITE_GROUPING_COUNT];
	struct load_totals load;
	struct text_index mounts[2]; /* the nodes' own, and the shared ones */
	struct finding_totals findings;
};

void site_totals_add(struct site_totals *totals, const struct job_row *job);
/* Deflated, for all_users.js. */
json_t *site_totals_end(struct site_totals *totals);
void site_totals_free(struct site_totals *totals);
