/* The cluster-wide views of `whorl list`: --waste, --load and --congestion. */
#pragma once

#include "report/table.h"
#include "store/views/jobs.h"

struct view_options {
	const struct schema_key *grouping; /* the column given to --by */
	double limit;			   /* of rows; may be INFINITY */
	enum format format;
};

typedef void view_printer(const job_run_groups *jobs, const struct view_options *options,
			  FILE *stream);

view_printer view_print_waste, view_print_load, view_print_congestion;

/* Adds a cell of core-hours or GiB-hours. */
void view_add_hours(struct table_row *row, double hours);
