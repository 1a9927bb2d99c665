/* Which runs `whorl list` shows, and in what order. */
#pragma once

#include "store/columns.h"
#include "store/run_list.h"

extern const struct column_set run_columns;

void query_filter(run_list *runs, const struct column_filter *filter);
/* Also drops the run at `reference_path`, and runs that have no axis in common with it. */
void query_set_distances(run_list *runs, const struct signature *reference,
			 const char *reference_path);
/* Amounts and dates descend, other columns ascend, and nulls come last. Ties keep their order. */
void query_sort(run_list *runs, const struct schema_key *column, bool is_reversed);
