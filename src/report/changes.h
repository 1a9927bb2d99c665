/* The text of `whorl compare`. */
#pragma once

#include "compare/comparison.h"

void changes_print(const comparison_list *comparisons, FILE *stream);
/* One sentence about the run time. */
char *changes_verdict(const struct variant_comparison *comparison);
/* Whether the change is large enough to show. */
bool change_is_notable(const struct figure_change *change);
