/*
 * Finds job names that got slower. A zeroed scan finds the date or the image itself:
 *
 *	CLEANUP(regression_scan_free) struct regression_scan scan = {0};
 *
 *	job_query_each(&query, regression_scan_add, &scan, error);	(it needs no details)
 *
 *	CLEANUP(regression_report_free) struct regression_report report =
 *regression_scan_end(&scan);
 */
#pragma once

#include "base/id_table.h"
#include "base/text_index.h"
#include "store/jobs/job.h"
#include "store/jobs/slowdown.h"

#include "model/schema/declare.h"

#include "store/jobs/regressions.def"

/* Jobs of one user, name, program, partition and size. */
struct job_group {
	uint32_t jobs;
	uint32_t label; /* in `labels`, once there are enough jobs for a test */
};

struct regression_scan {
	struct slowdown_split split;
	/* The rest is private. */
	timed_job_list jobs;
	ARRAY(struct job_group) groups;
	struct id_table group_numbers;
	ARRAY(struct group_label) labels;
	struct text_index word_numbers;
	text_list words; /* images, verdicts and findings */
	uint64_t seed;
	size_t dropped_jobs;
};

/* A job_visitor whose context is the scan. It keeps 36 bytes of a job, up to two million jobs. */
void regression_scan_add(const struct job_row *job, void *context);
/* Call it once. */
struct regression_report regression_scan_end(struct regression_scan *scan);
void regression_scan_free(struct regression_scan *scan);
void regression_report_free(struct regression_report *report);
