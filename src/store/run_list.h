/* The summaries of many runs. */
#pragma once

#include "base/text_list.h"
#include "model/libraries.h"
#include "store/summary.h"

typedef ARRAY(struct run_summary *) run_list;

/* Warns of each file that cannot be read, and skips it. */
void run_list_read(run_list *runs, const text_list *paths, bool with_usage,
		   const struct libraries *libraries);
/* Closes the gaps that freeing some of the runs has left. */
void run_list_compact(run_list *runs);
/* Runs that compare equal keep their order. */
typedef int run_order(const struct run_summary *a, const struct run_summary *b,
		      const void *context);
void run_list_sort(run_list *runs, run_order *order, const void *context);
void run_list_free(run_list *runs);
