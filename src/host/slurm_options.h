/* Options of sbatch that a site or a user has written. */
#pragma once

#include <stdbool.h>

/* Whether the text has one that settles the use of hardware threads, which whorl then leaves be. */
bool slurm_option_counts_threads(const char *text);
