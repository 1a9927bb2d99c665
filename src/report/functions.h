/* The output of `whorl functions`. */
#pragma once

#include "analysis/code/function_table.h"
#include "report/format.h"

void functions_print(const struct function_table *table, const struct function_query *query,
		     enum format format, FILE *stream);
