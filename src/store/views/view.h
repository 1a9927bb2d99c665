/* A view of many jobs, which `whorl jobs` fills with rows and `whorl list` with runs. */
#pragma once

#include "store/run_list.h"
#include "store/views/congestion.h"
#include "store/views/load.h"
#include "store/views/waste.h"

enum view_kind {
	VIEW_NONE,
	VIEW_TOTALS,
	VIEW_WASTE,
	VIEW_LOAD,
	VIEW_CONGESTION,
};

/* Set the first two members, and zero the rest. */
struct site_view {
	enum view_kind kind;
	const struct schema_key
		*grouping; /* a column of the rows, or of the runs, that are added */

	bool is_of_runs;
	size_t jobs;
	struct waste_totals waste;
	struct load_totals load;
	struct congestion congestion;
};

/* What a query must give for the view, as a mask of enum job_detail. */
unsigned view_details(const struct site_view *view);
/* A job_visitor, whose context is the view. */
void view_add_job(const struct job_row *job, void *context);
/* They must have their `usage`. */
void view_add_runs(struct site_view *view, const run_list *runs);
/* For a view of runs: counts the jobs that left no profile in a shared folder as left out. */
void view_add_unprofiled(struct site_view *view, const char *folder,
			 const struct libraries *libraries);
/* Orders the rows. Nothing can be added afterwards. */
void view_finish(struct site_view *view);
void view_free(struct site_view *view);
