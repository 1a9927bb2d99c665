/* The longest edges of the wait graph. */
#pragma once

#include "analysis/waits/wait_graph.h"

void describe_waits(const struct wait_graph *graph, const char *const *programs,
		    struct fingerprint *out);
