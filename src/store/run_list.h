/* The summaries of many runs. */
#pragma once

#include "base/text_list.h"
#include "model/libraries.h"
#include "store/summary.h"

typedef ARRAY(struct run_summary *) run_list;

/*
 * Skips the files that cannot be read, with a warning. `with_usage` also loads each run's struct
 * run_usage, which takes more memory. `libraries` is for analysing a profile that has no stored
 * summary.
 */
void run_list_read(run_list *runs, const text_list *paths, bool with_usage,
		   const struct libraries *libraries);
/*
 * Fills an empty list with the summary that a profile stores, or else with those of the file's
 * runs. They have no `row.path`.
 */
bool run_list_read_file(run_list *runs, const char *path, bool with_usage,
			const struct libraries *libraries, struct error *error);
/* Calls `read` for each index below the count, in the few threads that suit reading files. */
void run_list_in_readers(size_t count, void (*read)(size_t index, void *context), void *context);
/* Removes the NULL entries. */
void run_list_compact(run_list *runs);
typedef int run_comparator(const struct run_summary *a, const struct run_summary *b,
			   const void *context);
/* Runs that compare equal keep their order. */
void run_list_sort(run_list *runs, run_comparator *order, const void *context);
void run_list_free(run_list *runs);
