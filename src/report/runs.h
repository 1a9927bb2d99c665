/* The table of runs that `whorl list` prints. */
#pragma once

#include "report/format.h"
#include "store/run_list.h"

/* Prints the first `limit` runs. The limit may be INFINITY. */
void runs_print(const run_list *runs, double limit, enum format format, FILE *stream);
