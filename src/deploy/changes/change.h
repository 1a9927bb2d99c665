/*
 * Whether an earlier run had the same workload. The hard part is to tell the job's own results,
 * which change with every run, from data that someone has edited.
 */
#pragma once

#include "deploy/changes/comparison.h"

/* NULL if it had. Otherwise the difference, as in "the input mesh has changed". */
char *workload_change_since(const struct workload *workload, const struct run_folder *run,
			    const run_span_list *spans);
