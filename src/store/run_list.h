/* The summaries of many runs. */
#pragma once

#include "base/text_list.h"
#include "model/libraries.h"
#include "store/summary.h"

typedef ARRAY(struct run_summary *) run_list;

/*
 * Skips the files that cannot be read, with one warning. `with_usage` also loads each run's struct
 * run_usage, which takes more memory. `libraries` is for analysing a profile that has no stored
 * summary.
 */
void run_list_read(run_list *runs, const text_list *paths, bool with_usage,
		   const struct libraries *libraries);
/* Removes the NULL entries. */
void run_list_compact(run_list *runs);
typedef int run_comparator(const struct run_summary *a, const struct run_summary *b,
			   const void *context);
/* Runs that compare equal keep their order. */
void run_list_sort(run_list *runs, run_comparator *order, const void *context);
void run_list_free(run_list *runs);
