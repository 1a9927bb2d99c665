/* What `whorl list` prints. */
#pragma once

#include "store/run_list.h"

/* `all` is how many runs there were before a limit. */
void runs_print_text(const summary_list *runs, size_t all, FILE *stream);
void runs_print_json(const summary_list *runs, FILE *stream);
void runs_print_csv(const summary_list *runs, FILE *stream);
