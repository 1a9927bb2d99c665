/* `--waste` and `--by`: who requests cores and memory, and leaves them idle. */
#pragma once

#include "base/text_index.h"
#include "store/jobs/job.h"

/* The totals are NAN if unknown. */
struct waste_row {
	char *group; /* the value of the column that jobs are grouped by */
	size_t position;
	/* Of the jobs whose waste is known. */
	size_t judged_jobs;
	double core_hours, idle_core_hours, gib_hours, idle_gib_hours;
	/* Of all jobs. */
	size_t jobs, running_jobs, failed_jobs;
	double wall_s, all_core_hours, all_gib_hours;
};

/* A zeroed one is empty. */
struct waste_totals {
	ARRAY(struct waste_row) rows;
	struct text_index groups;
};

void waste_add(struct waste_totals *totals, const char *group, const struct job_row *job);
/* The most idle core-hours come first, or the most core-hours. No job can be added afterwards. */
void waste_sort(struct waste_totals *totals, bool by_idle_hours);
void waste_free(struct waste_totals *totals);
