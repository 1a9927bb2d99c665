/* A child without privilege that serves the metrics and sends them, so the daemon parses no HTTP.
 */
#pragma once

#include "base/error.h"
#include "service/daemon/metrics_table.h"
#include "service/daemon/options.h"

/* Does nothing where the options ask for neither. Call it while there is one thread. */
bool publisher_start(const struct daemon_options *options,
		     const struct metrics_table *metrics_table, struct error *error);
