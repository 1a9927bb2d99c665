/* Which runs of a library are listed, and in what order. */
#pragma once

#include "compare/condition.h"
#include "store/run_list.h"

struct run_filter {
	const struct summary_column *column;
	struct condition condition;
	double amount;
	char date[32];
};

/* By its key or its alias, in any letter case. */
const struct summary_column *selection_column(const char *name, struct error *error);
bool selection_parse_filter(struct run_filter *filter, const char *text, struct error *error);
/* A run that lacks the figure is dropped, unless the condition is != on a text. */
void selection_filter(summary_list *runs, const struct run_filter *filter);
/* Gives each its distance, and drops the file `own` and those that have nothing in common. */
void selection_measure(summary_list *runs, const struct signature *from, const char *own);
/* Amounts and dates go from the greatest down, the rest up, and unknowns last. Ties keep their
 * order. */
void selection_sort(summary_list *runs, const struct summary_column *column, bool is_reversed);
void selection_cut(summary_list *runs, size_t most);
