/* Which runs `whorl list` shows, and in what order. */
#pragma once

#include "compare/condition.h"
#include "store/run_list.h"

struct run_filter {
	const struct schema_key *column;
	struct condition condition;
	double amount;
	char date[32];
};

/* Finds a column by its key or its alias, in any letter case. */
const struct schema_key *query_column(const char *name, struct error *error);
bool query_parse_filter(struct run_filter *filter, const char *text, struct error *error);
/* A run in which the column is null is dropped, unless the condition is != on a text. */
void query_filter(run_list *runs, const struct run_filter *filter);
/* Also drops the run at `reference_path`, and runs that have no axis in common with it. */
void query_set_distances(run_list *runs, const struct signature *reference,
			 const char *reference_path);
/* Amounts and dates descend, other columns ascend, and nulls come last. Ties keep their order. */
void query_sort(run_list *runs, const struct schema_key *column, bool is_reversed);
