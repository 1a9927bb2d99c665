/* The text file in which a JIT compiler lists its code: START SIZE NAME on each line. */
#pragma once

#include "capture/symbols/sites.h"

/* Answers for the addresses that an entry covers. Later entries win. */
void perf_map_search(int descriptor, const uint64_t *addresses, size_t count,
		     struct name_sink sink);
/* Splits an entry's name, in place, into the function and where it is declared. */
struct source_line perf_map_parse_name(char *name);
